-- The views, seqlocal.status(), and the comments on all of them
SET client_min_messages = error;
CREATE EXTENSION seqlocal;
RESET client_min_messages;
SET seqlocal.max_age = '1h';

CREATE SEQUENCE up MAXVALUE 200 USING seqlocal;
CREATE SEQUENCE down INCREMENT -1 MINVALUE -8;
CREATE SEQUENCE unused USING seqlocal;
CREATE SEQUENCE busy USING seqlocal;
SELECT max(nextval('up')) FROM generate_series(1, 50);
SELECT min(nextval('down')) FROM generate_series(1, 8);
SELECT max(nextval('busy')) FROM generate_series(1, 1000);
SELECT * FROM seqlocal.sequences ORDER BY 1;
SELECT * FROM seqlocal.stats ORDER BY 1;

-- However the plan turns out, only sequences are asked about.
SET enable_indexscan = off; SET enable_nestloop = off;
SELECT sequence FROM seqlocal.sequences WHERE percent_used > 50;
RESET enable_indexscan; RESET enable_nestloop;

-- One tail goes back; the next is overtaken by setval.
DISCARD SEQUENCES;
SELECT max(nextval('busy')) FROM generate_series(1, 1000);
SELECT setval('busy', 5000);
SELECT * FROM seqlocal.stats WHERE sequence = 'busy'::regclass;

CREATE ROLE regress_seqlocal_viewer;
GRANT SELECT ON up TO regress_seqlocal_viewer;
SET ROLE regress_seqlocal_viewer;
SELECT * FROM seqlocal.sequences ORDER BY 1;
SELECT * FROM seqlocal.stats ORDER BY 1;
SELECT sequence FROM seqlocal.get_stats();
SELECT seqlocal.reset_stats();
RESET ROLE;

-- A monitoring role sees every position and count.
GRANT pg_read_all_stats TO regress_seqlocal_viewer;
SET ROLE regress_seqlocal_viewer;
SELECT * FROM seqlocal.sequences ORDER BY 1;
SELECT * FROM seqlocal.stats ORDER BY 1;
RESET ROLE;

-- Every method is counted.  A statement counts once, even if others run inside
-- it, and so does each assignment in PL/pgSQL.
ALTER SEQUENCE unused SET ACCESS METHOD ordered;
CREATE FUNCTION nested() RETURNS int LANGUAGE plpgsql AS 'BEGIN PERFORM FROM pg_am; RETURN 1; END';
SELECT max(nextval('unused') + nested()) FROM generate_series(1, 100);
DO $$ DECLARE v bigint; BEGIN FOR i IN 1..10 LOOP v := nextval('unused'); END LOOP; END $$;
SELECT * FROM seqlocal.stats WHERE access_method = 'ordered';
DROP FUNCTION nested;

SELECT seqlocal.reset_stats();
SELECT nextval('up');
SELECT * FROM seqlocal.stats ORDER BY 1;

-- Whether it is preloaded depends on the server.
SELECT feature, available = (reason IS NULL AND cure IS NULL) AS explained
FROM seqlocal.status();
SELECT available = (current_setting('shared_preload_libraries') ~ 'seqlocal') AS truthful
FROM seqlocal.status() WHERE feature = 'preloaded';

-- Only the types that the server makes by itself lack a comment.
SELECT pg_describe_object(classid, objid, 0) AS uncommented
FROM pg_depend
WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'seqlocal')
  AND deptype = 'e'
  AND obj_description(objid, classid::regclass::name) IS NULL
  AND NOT EXISTS (SELECT FROM pg_type
                  WHERE oid = objid AND (typrelid <> 0 OR typelem <> 0));

DROP SEQUENCE up, down, unused, busy;
DISCARD SEQUENCES;
SELECT count(*) AS slots_in_use FROM seqlocal.get_stats();
DROP ROLE regress_seqlocal_viewer;
DROP EXTENSION seqlocal;
