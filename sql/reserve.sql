-- seqlocal.reserve
SET client_min_messages = error;
CREATE EXTENSION seqlocal;
RESET client_min_messages;
SET seqlocal.max_age = '1h';

CREATE SEQUENCE s USING seqlocal;
SELECT * FROM seqlocal.reserve('s', 1);
SELECT * FROM seqlocal.reserve('s', 999);
SELECT currval('s'), lastval(), nextval('s');

-- Within the block in hand, then past its end, without a gap
SELECT max(nextval('s')) FROM generate_series(1, 999);
SELECT * FROM seqlocal.reserve('s', 3);
SELECT * FROM seqlocal.reserve('s', 1000000000000000000);
SELECT nextval('s');

-- A refusal uses up nothing.
SELECT seqlocal.reserve('s', 0);
\echo :SQLSTATE
SELECT seqlocal.reserve('s', -1);
SELECT seqlocal.reserve('s', 9223372036854775807);
\echo :SQLSTATE
SELECT currval('s'), nextval('s');
SELECT seqlocal.reserve('s', NULL);

CREATE SEQUENCE whole MINVALUE -9223372036854775808 USING seqlocal;
SELECT * FROM seqlocal.reserve('whole', 9223372036854775807);
SELECT * FROM seqlocal.reserve('whole', 9223372036854775807);
SELECT * FROM seqlocal.reserve('whole', 3);
SELECT * FROM seqlocal.reserve('whole', 2);
SELECT * FROM seqlocal.reserve('whole', 1);

-- A range never wraps.
CREATE SEQUENCE down INCREMENT -10 MINVALUE -50 CYCLE USING seqlocal;
SELECT * FROM seqlocal.reserve('down', 4);
SELECT * FROM seqlocal.reserve('down', 2);
SELECT * FROM seqlocal.reserve('down', 1);
SELECT * FROM seqlocal.reserve('down', 5);

-- After the last row of a COPY that the server runs
CREATE TABLE t (id bigint DEFAULT nextval('s'), x int);
CREATE FUNCTION take() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN PERFORM seqlocal.reserve('s', 10); RETURN NULL; END $$;
CREATE TRIGGER take AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION take();
COPY t (x) FROM stdin WHERE true;
1
\.
SELECT currval('s') - id AS taken FROM t;
DROP TABLE t;
DROP FUNCTION take;

-- A builtin sequence skips what this session has cached.
CREATE SEQUENCE server CACHE 10;
SELECT * FROM seqlocal.reserve('server', 5);
SELECT currval('server'), lastval(), nextval('server');
SELECT * FROM seqlocal.reserve('server', 5);
SELECT currval('server'), lastval(), nextval('server');
SELECT seqlocal.reserve('server', 9223372036854775807);

-- Code that reserves can change methods.
ALTER SEQUENCE down SET ACCESS METHOD ordered;
SELECT * FROM seqlocal.reserve('down', 4);
SELECT * FROM seqlocal.reserve('down', 2);
ALTER SEQUENCE down SET ACCESS METHOD builtin;
SELECT * FROM seqlocal.reserve('down', 2);
SELECT *, currval('down') FROM seqlocal.reserve('down', 1);

SELECT seqlocal.reserve('pg_class', 1);
SELECT seqlocal.reserve(0, 1);
BEGIN READ ONLY;
SELECT seqlocal.reserve('s', 1);
ROLLBACK;

CREATE ROLE regress_seqlocal_user;
GRANT USAGE, SELECT ON s TO regress_seqlocal_user;
GRANT UPDATE ON down TO regress_seqlocal_user;
SET ROLE regress_seqlocal_user;
SELECT seqlocal.reserve('s', 1);
SELECT * FROM seqlocal.reserve('down', 1);
RESET ROLE;

DROP SEQUENCE s, whole, down, server;
DROP ROLE regress_seqlocal_user;
DROP EXTENSION seqlocal;
