-- The traits and callbacks of version 3, for a method that no tool knows by name
SET client_min_messages = error;
CREATE EXTENSION seqlocal_trace CASCADE;
RESET client_min_messages;
\pset format unaligned
\pset tuples_only on

CREATE SEQUENCE s USING listening;

-- Only a transaction that has drawn is heard of.
SELECT nextval('s');
SELECT currval('s');
BEGIN;
SAVEPOINT early; RELEASE early;
SAVEPOINT a; SELECT nextval('s'); RELEASE a;
SAVEPOINT b; SELECT nextval('s'); ROLLBACK TO b;
ROLLBACK;
BEGIN; SELECT nextval('s'); PREPARE TRANSACTION 'p';
COMMIT PREPARED 'p';

-- An error before the commit aborts it.  A plain statement's error is sent ahead
-- of the abort's notice, and psql prints the two in either order.  A procedure's
-- COMMIT aborts first, and only then passes the error on.
CREATE TABLE t (id int DEFAULT nextval('s'));
DO 'BEGIN INSERT INTO t SELECT FROM generate_series(1, 9); COMMIT; END';
SELECT count(*) FROM t;

-- A state that is closed meanwhile still hears the end, beside its successor.
BEGIN; SELECT nextval('s'); DISCARD SEQUENCES; SELECT nextval('s'); COMMIT;
BEGIN; SELECT nextval('s'); DROP SEQUENCE s CASCADE; ROLLBACK;

-- health goes by peek: the next value is 101.
INSERT INTO t VALUES (100);
SELECT * FROM seqlocal.health();
INSERT INTO t VALUES (101);
SELECT * FROM seqlocal.health();
TRUNCATE t;

-- And by check and the traits: last_value is inexact, but low bits are dense.
SELECT setval('s', 13);
ALTER SEQUENCE s CACHE 2;
CREATE VIEW last AS SELECT last_value FROM s;
CREATE VIEW bits AS SELECT nextval('s') % 2;
SELECT * FROM seqlocal.health();

DROP VIEW last, bits;
DROP TABLE t;
DROP SEQUENCE s;
DROP EXTENSION seqlocal_trace, seqlocal;
