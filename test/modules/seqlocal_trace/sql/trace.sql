SET client_min_messages = error;
CREATE EXTENSION seqlocal_trace CASCADE;
RESET client_min_messages;
SELECT * FROM seqlocal.access_methods ORDER BY name;

CREATE SEQUENCE s START 100 INCREMENT 10 USING trace;
SELECT nextval('s'), currval('s'), lastval() FROM generate_series(1, 2);
SELECT is_called FROM s;
SELECT setval('s', 500), currval('s');
ALTER SEQUENCE s INCREMENT 1;
SELECT nextval('s');

-- The checks are the caller's, and an optional callback may be missing.
BEGIN READ ONLY;
SELECT nextval('s');
ROLLBACK;
SELECT seqlocal.reserve('s', 2);
CREATE SEQUENCE broken USING incomplete;

SET seqlocal.default_access_method = trace;
CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, x int);
RESET seqlocal.default_access_method;
INSERT INTO t DEFAULT VALUES;
COPY t (x) FROM stdin;
1
\.
TABLE t;
SELECT is_called FROM t_id_seq;

DISCARD SEQUENCES;
ALTER SEQUENCE t_id_seq SET ACCESS METHOD seqlocal;

-- Dropping a method makes its sequences, and no others, builtin.
DROP EXTENSION seqlocal_trace;
SELECT objoid::regclass, label FROM pg_seclabel;
SELECT nextval('s');

DROP TABLE t;
DROP SEQUENCE s;
DROP EXTENSION seqlocal;
