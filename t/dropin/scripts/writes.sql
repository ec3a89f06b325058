-- Statements that change tables

INSERT INTO t DEFAULT VALUES RETURNING *; :routed
INSERT INTO t VALUES (DEFAULT, DEFAULT, 1), (DEFAULT, 7, nextval('s')), (-1, DEFAULT, lastval()) RETURNING *; :routed
INSERT INTO t (x) SELECT nextval('b') FROM generate_series(1, 3) RETURNING *, currval('b'); :released
INSERT INTO t OVERRIDING USER VALUE VALUES (5, 5, 5) RETURNING *; :routed
INSERT INTO t OVERRIDING SYSTEM VALUE VALUES (5, DEFAULT, 5) RETURNING *, nextval('s'); :routed
INSERT INTO t VALUES (5) ON CONFLICT DO NOTHING; :routed
INSERT INTO t VALUES (5) ON CONFLICT (id) DO UPDATE SET id = DEFAULT, x = nextval('s')
    WHERE currval('s') > 0 RETURNING *; :routed
INSERT INTO t VALUES (-1); -- fails
:routed
WITH a AS (INSERT INTO t DEFAULT VALUES RETURNING id),
     c AS (INSERT INTO t (x) VALUES (nextval('s')))
INSERT INTO t (x) SELECT id FROM a RETURNING *; :routed

UPDATE t SET id = DEFAULT, n = DEFAULT WHERE id = -1 RETURNING *; :routed
UPDATE t SET (n, x) = (SELECT nextval('s'), currval('s') + t.x) WHERE x = 1 RETURNING *; :routed
DELETE FROM t WHERE x = 5 AND nextval('s') > 0 RETURNING lastval(); :routed
MERGE INTO t USING (VALUES (1), (2), (3)) v (x) ON t.x = v.x AND currval('s') > 0
    WHEN MATCHED AND nextval('s') > 0 THEN UPDATE SET id = DEFAULT, n = lastval()
    WHEN NOT MATCHED THEN INSERT (x) VALUES (nextval('s')); :routed
SELECT * FROM t ORDER BY id;

CREATE TABLE p (id bigint GENERATED ALWAYS AS IDENTITY, small smallint GENERATED ALWAYS AS IDENTITY,
                n int DEFAULT nextval('s'), k int) PARTITION BY LIST (k);
CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
CREATE TABLE p2 PARTITION OF p DEFAULT;
CALL warm('p_id_seq', 'p_small_seq');
INSERT INTO p (k) VALUES (1), (2), (1) RETURNING *; :routed
UPDATE p SET k = 3, id = DEFAULT, n = nextval('s') WHERE k = 1 RETURNING *; :routed
SELECT held('p_id_seq'), held('p_small_seq');

CREATE VIEW v AS SELECT * FROM t WHERE currval('s') > 0 WITH CHECK OPTION;
ALTER VIEW v ALTER x SET DEFAULT nextval('s');
INSERT INTO v DEFAULT VALUES RETURNING *; :routed
SELECT pg_get_viewdef('v'), pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = 'v'::regclass;

CREATE TABLE log (what text, value bigint);
CREATE RULE r AS ON INSERT TO t DO ALSO INSERT INTO log VALUES ('rule', NEW.id + nextval('s'));
INSERT INTO t (x) VALUES (0); :routed
DROP RULE r ON t;

CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO log VALUES (TG_WHEN, lastval()), (TG_WHEN, nextval('s'));
    RETURN NEW;
END
$$;
CREATE TRIGGER before BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION note();
CREATE CONSTRAINT TRIGGER deferred AFTER INSERT ON t INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION note();
INSERT INTO t (x) VALUES (1), (2); :routed
COPY t (x) FROM stdin;
1
2
\.
:routed
TABLE log;

CREATE DOMAIN ticket AS bigint DEFAULT nextval('s');
CREATE TABLE d (gone int, id ticket, label text DEFAULT 'n' || currval('s'), x int);
ALTER TABLE d DROP gone;
INSERT INTO d DEFAULT VALUES; :routed
COPY d (x) FROM stdin;
1
2
\.
:routed
TABLE d;

CREATE TABLE made AS SELECT nextval('s') FROM generate_series(1, 3); :routed
CREATE MATERIALIZED VIEW m AS SELECT nextval('s'); :routed
REFRESH MATERIALIZED VIEW m; :routed
TABLE made UNION ALL TABLE m;
COPY (SELECT nextval('s'), lastval()) TO stdout; :routed
