-- A method that was built for another version of the API is refused.
SET client_min_messages = error;
CREATE EXTENSION seqlocal_trace CASCADE;
RESET client_min_messages;
\pset format unaligned
\pset tuples_only on

CREATE SEQUENCE s USING ordered;
CREATE SEQUENCE q USING old;
CREATE SEQUENCE q USING future;
ALTER SEQUENCE s SET ACCESS METHOD old;
\echo :LAST_ERROR_SQLSTATE
SELECT sequence, access_method FROM seqlocal.sequences;

-- A sequence that has it already must not be served in another way unasked.
UPDATE pg_seclabel SET label = 'old' WHERE objoid = 's'::regclass;
SELECT * FROM seqlocal.set_schema_access_method('public', 'ordered');
ALTER SEQUENCE s SET ACCESS METHOD ordered;
SELECT nextval('s');

DROP SEQUENCE s;
DROP EXTENSION seqlocal_trace, seqlocal;
