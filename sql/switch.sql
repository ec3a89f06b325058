-- Choosing and changing a sequence's method
SET client_min_messages = error;
CREATE EXTENSION seqlocal;
RESET client_min_messages;
SET seqlocal.max_age = '1h';

CREATE ROLE regress_seqlocal_owner;
CREATE SCHEMA app AUTHORIZATION regress_seqlocal_owner;
SET search_path = app;
\set methods 'SELECT sequence, access_method FROM seqlocal.sequences ORDER BY sequence::text COLLATE "C";'
TABLE seqlocal.access_methods;

-- The position carries over, in both directions.
CREATE SEQUENCE s;
SELECT nextval('s');
ALTER SEQUENCE s SET ACCESS METHOD seqlocal;
SELECT currval('s');
SELECT max(nextval('s')) FROM generate_series(1, 1000);
SELECT last_value > 1001 AS held FROM s;
BEGIN;
ALTER SEQUENCE s SET ACCESS METHOD builtin;
SELECT mode FROM pg_locks WHERE relation = 's'::regclass AND mode ~ 'Share.*Row';
SELECT currval('s'), nextval('s'), last_value FROM s;
ROLLBACK;
SELECT nextval('s');
SELECT label FROM pg_seclabel WHERE objoid = 's'::regclass;
ALTER SEQUENCE s SET UNLOGGED, SET ACCESS METHOD builtin;
SELECT nextval('s'), relpersistence FROM pg_class WHERE oid = 's'::regclass;
SELECT count(*) AS labels FROM pg_seclabel WHERE provider = 'seqlocal';

-- What the server had cached does not come back.
CREATE SEQUENCE cached CACHE 100;
SELECT nextval('cached');
ALTER SEQUENCE cached SET ACCESS METHOD seqlocal;
SELECT nextval('cached');
ALTER SEQUENCE cached SET ACCESS METHOD builtin;
SELECT nextval('cached');
DROP SEQUENCE cached;

SET seqlocal.default_access_method = seqlocal;
CREATE TABLE t (a serial, b int GENERATED ALWAYS AS IDENTITY);
CREATE TABLE twin (LIKE t INCLUDING IDENTITY);
CREATE SEQUENCE explicit USING builtin;
RESET seqlocal.default_access_method;
ALTER TABLE t ADD c bigserial;
SECURITY LABEL FOR seqlocal ON SEQUENCE s IS 'seqlocal';
:methods

SELECT * FROM seqlocal.set_schema_access_method('app', 'seqlocal');
SELECT * FROM seqlocal.set_schema_access_method('app', 'seqlocal');
SELECT count(*) FROM seqlocal.set_schema_access_method('app', 'builtin');

-- Exclusions keep whatever method they have.
SELECT * FROM seqlocal.set_schema_access_method('app', 'ordered', '{s,t_a_seq,explicit}');
SELECT * FROM seqlocal.set_schema_access_method('app', 'seqlocal', '{s,t_b_seq,t_c_seq,twin_b_seq}');
SELECT count(*) FROM seqlocal.set_schema_access_method('app', 'ordered', '{}');
SELECT count(*) FROM seqlocal.set_schema_access_method('app', 'builtin', NULL);

-- Only ALTER SEQUENCE takes a sequence off a method that promises more.
SET seqlocal.node_id = 1;
CREATE SCHEMA books
    CREATE SEQUENCE ids USING seqlocal
    CREATE SEQUENCE invoice_no USING gapless
    CREATE SEQUENCE events USING snowflake;
SELECT * FROM seqlocal.set_schema_access_method('books', 'ordered');
\set VERBOSITY terse
SELECT * FROM seqlocal.set_schema_access_method('books', 'gapless', '{books.ids}');
SELECT * FROM seqlocal.set_schema_access_method('books', 'snowflake', '{books.ids}');
SELECT * FROM seqlocal.set_schema_access_method('books', 'builtin', '{books.events}');
SELECT * FROM seqlocal.set_database_access_method('builtin');
\set VERBOSITY default
BEGIN;
SELECT nextval('books.invoice_no');
ROLLBACK;
SELECT nextval('books.invoice_no'), seqlocal.snowflake_node(nextval('books.events'));
ALTER SEQUENCE books.invoice_no SET ACCESS METHOD ordered;
SELECT sequence, access_method FROM seqlocal.sequences WHERE access_method <> 'builtin'
    ORDER BY sequence::text COLLATE "C";
DROP SEQUENCE books.ids, books.invoice_no, books.events;
DROP SCHEMA books;

-- Bad input changes nothing.
SELECT seqlocal.set_schema_access_method('app', 'ordered', '{t}');
SELECT seqlocal.set_schema_access_method('app', 'ordered', '{s,NULL}');
ALTER SEQUENCE s SET ACCESS METHOD missing;
\echo :SQLSTATE
ALTER SEQUENCE s SET ACCESS METHOD seqlocal, SET ACCESS METHOD builtin;
ALTER SEQUENCE t SET ACCESS METHOD seqlocal;
\echo :SQLSTATE
ALTER SEQUENCE missing SET ACCESS METHOD seqlocal;
ALTER SEQUENCE IF EXISTS missing SET ACCESS METHOD seqlocal;
ALTER SEQUENCE s SET ACCESS METHOD seqlocal, OWNER TO regress_seqlocal_missing;
SECURITY LABEL FOR seqlocal ON SEQUENCE s IS 'missing';
SECURITY LABEL FOR seqlocal ON TABLE t IS 'seqlocal';
SELECT seqlocal.set_schema_access_method('app', 'missing');
SELECT seqlocal.set_schema_access_method('app', NULL);
SELECT seqlocal.set_schema_access_method(1, 'seqlocal');
SET default_transaction_read_only = on;
ALTER SEQUENCE s SET ACCESS METHOD seqlocal;
SELECT seqlocal.set_schema_access_method('app', 'seqlocal');
RESET default_transaction_read_only;
ALTER SEQUENCE s OWNER TO regress_seqlocal_owner;
SET ROLE regress_seqlocal_owner;
ALTER SEQUENCE explicit SET ACCESS METHOD seqlocal;
\echo :SQLSTATE
SELECT seqlocal.set_schema_access_method('app', 'seqlocal');
RESET ROLE;
:methods

\set VERBOSITY sqlstate
SET seqlocal.default_access_method = missing;
SET seqlocal.default_access_method = '';
SET seqlocal.max_block = 0;
SET seqlocal.max_age = -1;
SET seqlocal.misspelled = 1;
\set VERBOSITY default

-- Without the extension, the default is ignored and the rest is refused.
ALTER SEQUENCE s SET ACCESS METHOD seqlocal;
SET seqlocal.default_access_method = seqlocal;
DROP EXTENSION seqlocal;
CREATE SEQUENCE later;
ALTER SEQUENCE later SET ACCESS METHOD seqlocal;
\echo :SQLSTATE
SELECT count(*) AS labels FROM pg_seclabel WHERE provider = 'seqlocal';

SET client_min_messages = warning;
DROP SCHEMA app CASCADE;
DROP ROLE regress_seqlocal_owner;
