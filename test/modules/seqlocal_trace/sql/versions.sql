-- Methods of other API versions
SET client_min_messages = error;
CREATE EXTENSION seqlocal_trace CASCADE;
RESET client_min_messages;
\pset format unaligned
\pset tuples_only on

-- Garbage follows this routine of version 1.  Each command would call validate or
-- drop, or read on_page, if it had them.
CREATE SEQUENCE s START 100 USING old;
CREATE TABLE t (id int DEFAULT nextval('s'));
INSERT INTO t DEFAULT VALUES RETURNING id, currval('s'), lastval();
SELECT *, currval('s') FROM seqlocal.reserve('s', 5);
SELECT setval('s', 500);
ALTER SEQUENCE s INCREMENT 2;
CALL seqlocal.high_water_mark('s');
ALTER SEQUENCE s SET ACCESS METHOD builtin;
ALTER SEQUENCE s SET ACCESS METHOD old;

-- currval is right after the server's own draw, without a call of undisturbed.
SELECT nextval('s');
CREATE TABLE checked (CHECK (nextval('s') > 0));
INSERT INTO checked DEFAULT VALUES;
SELECT currval('s'), lastval();

-- Garbage follows this routine of version 2, in place of traits and callbacks.
CREATE SEQUENCE two CACHE 5 USING second;
CREATE TABLE u (id int DEFAULT nextval('two'));
CREATE VIEW v AS SELECT last_value, nextval('two') % 2 FROM two;
BEGIN; SELECT nextval('two'); SAVEPOINT p; ROLLBACK TO p; COMMIT;
SELECT problem FROM seqlocal.health() WHERE sequence = 'two'::regclass;
DROP SEQUENCE two CASCADE;
DROP TABLE u;

-- A later version is refused, and changes nothing.
CREATE SEQUENCE q USING future;
ALTER SEQUENCE s SET ACCESS METHOD future;
\echo :LAST_ERROR_SQLSTATE
SELECT sequence, access_method FROM seqlocal.sequences;

DROP TABLE t, checked;
DROP SEQUENCE s;
DROP EXTENSION seqlocal_trace, seqlocal;
