-- When validate and drop are called, and with what.  The method makes an
-- increment of 1 into 10, and rounds the position up to a multiple of 10.
SET client_min_messages = error;
CREATE EXTENSION seqlocal_trace CASCADE;
RESET client_min_messages;
\pset format unaligned
\pset tuples_only on

-- Creation, ALTER and setval store the corrections.
CREATE SEQUENCE s AS integer START 11 USING picky;
CREATE VIEW stored AS SELECT seqincrement, last_value, is_called
    FROM pg_sequence, s WHERE seqrelid = 's'::regclass;
TABLE stored;
ALTER SEQUENCE s AS bigint INCREMENT 1 RESTART 25;
TABLE stored;
ALTER SEQUENCE s INCREMENT 3;
SELECT setval('s', 41), currval('s');
TABLE stored;

-- An error, or a rollback, leaves everything as it was.
ALTER SEQUENCE s INCREMENT 5 RESTART 666;
SELECT setval('s', 666);
ALTER SEQUENCE s RESTART 777;
SELECT setval('s', 777);
BEGIN;
ALTER SEQUENCE s INCREMENT 1 RESTART 91;
ROLLBACK;
TABLE stored;

-- A setval that the server refuses is not proposed.
SELECT setval('s', 0);

-- Columns.  These events store no correction.
CREATE DOMAIN code AS numeric(5);
CREATE TABLE t (id int DEFAULT nextval('s') PRIMARY KEY, derived int DEFAULT nextval('s') % 7);
CREATE TABLE u (r smallint REFERENCES t, c code);
ALTER TABLE u ALTER c SET DEFAULT nextval('s');
ALTER TABLE u DROP c;
ALTER TABLE t ALTER id TYPE bigint;
TABLE stored;
DROP TABLE u;
CREATE TABLE unrelated (x int);

-- RESTART IDENTITY, but no other TRUNCATE
ALTER SEQUENCE s OWNED BY t.id;
TRUNCATE t;
TRUNCATE t RESTART IDENTITY;
TABLE stored;

-- Each way to switch, away and back
ALTER SEQUENCE s SET ACCESS METHOD builtin;
ALTER SEQUENCE s INCREMENT 1 RESTART 101;
BEGIN;
ALTER SEQUENCE s SET ACCESS METHOD picky;
TABLE stored;
ROLLBACK;
TABLE stored;
SELECT * FROM seqlocal.set_schema_access_method('public', 'picky');
TABLE stored;
SECURITY LABEL FOR seqlocal ON SEQUENCE s IS NULL;
SELECT setval('s', 201);
SECURITY LABEL FOR seqlocal ON SEQUENCE s IS 'picky';
TABLE stored;
SELECT * FROM seqlocal.set_schema_access_method('public', 'ordered');
ALTER SEQUENCE s SET ACCESS METHOD ordered;
DROP VIEW stored;
DROP TABLE t;

-- The default method, and an identity column
SET seqlocal.default_access_method = picky;
CREATE TABLE t (id smallint GENERATED ALWAYS AS IDENTITY);
ALTER TABLE t ALTER id TYPE integer;
ALTER TABLE t ALTER id RESTART WITH 55;
CREATE SEQUENCE s;
CREATE SCHEMA other CREATE SEQUENCE q;

-- A backend that has never drawn tells the method within the dropping command.
\c
LOAD 'seqlocal';
BEGIN;
DROP SEQUENCE s;
ROLLBACK;
DROP SEQUENCE s;
DROP TABLE t;
DROP SCHEMA other CASCADE;

DROP TABLE unrelated;
DROP DOMAIN code;
DROP EXTENSION seqlocal_trace, seqlocal;
