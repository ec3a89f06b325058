-- The snowflake method on one node.  Ids depend on the clock, so the tests show
-- their properties, or begin in 2080 to show the ids themselves.
SET client_min_messages = error;
CREATE EXTENSION seqlocal;
RESET client_min_messages;
CREATE SCHEMA flakes;
SET search_path = flakes, seqlocal;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\pset tuples_only on

-- The three functions
SELECT proname, provolatile, proparallel, proisstrict FROM pg_proc
WHERE proname IN ('snowflake_time', 'snowflake_node', 'snowflake_floor') ORDER BY 1;
SELECT id, snowflake_time(id), snowflake_node(id)
FROM unnest('{0,1023,1024,4194303,4194304,9223372036854775807}'::bigint[]) id;
SELECT moment, snowflake_floor(moment)
FROM unnest('{-infinity,2022-12-31,2023-01-01,2023-01-01 00:00:00.001999,
              2024-01-01,2092-09-06 15:47:35.551999}'::timestamptz[]) moment;
SELECT snowflake_floor('2024-01-01') = 365 * 86400000::bigint << 22;

-- An id as "milliseconds since 2080/counter/node"
SELECT snowflake_floor('2080-01-01') AS future \gset
CREATE FUNCTION parts(id bigint) RETURNS text
RETURN concat_ws('/', (id - :future) >> 22, id >> 10 & 4095, id & 1023);

CREATE FUNCTION is_fresh(id bigint) RETURNS boolean
RETURN snowflake_time(id) BETWEEN now() - interval '1 min'
                              AND clock_timestamp() + interval '1 s';

-- Ids follow the clock, also within a statement.
SET seqlocal.node_id = 7;
CREATE SEQUENCE s USING snowflake;
SELECT increment_by FROM pg_sequences WHERE schemaname = 'flakes';
SELECT snowflake_node(last_value), is_fresh(last_value), is_called FROM s;
SELECT bool_and(snowflake_time(id) >= date_trunc('milliseconds', before)),
       bool_and(snowflake_time(id) <= after), count(DISTINCT id)
FROM (SELECT pg_sleep(0.05), clock_timestamp(), nextval('s'), clock_timestamp()
      FROM generate_series(1, 3)) d (slept, before, id, after);
SELECT currval('s') = last_value, lastval() = last_value FROM s;

-- The lowest and the highest node, from the next statement on
SET seqlocal.node_id = 0;
SELECT snowflake_node(nextval('s'));
SET seqlocal.node_id = 1023;
SELECT snowflake_node(nextval('s'));
SET seqlocal.node_id = 7;

-- setval goes to the first id of this node that is not below the value, nor
-- behind the clock.
SELECT parts(setval('s', :future + 3)), parts(currval('s')), parts(nextval('s'));
SELECT parts(setval('s', :future + 7)), parts(nextval('s'));
SELECT parts(setval('s', :future + 8, false)), parts(nextval('s'));
SELECT parts(advance('s', :future + 5 * 1024 + 900)), parts(nextval('s'));
SELECT is_fresh(setval('s', 1)), is_fresh(nextval('s'));

-- So does RESTART, and a rollback undoes it.
ALTER SEQUENCE s RESTART :future;
SELECT parts(last_value), is_called FROM s;
BEGIN;
ALTER SEQUENCE s RESTART INCREMENT 1;
SELECT is_fresh(last_value), increment_by FROM (SELECT last_value FROM s) s,
    (SELECT increment_by FROM pg_sequences WHERE schemaname = 'flakes') o;
ROLLBACK;

-- reserve, and the counter's carry into the time
SELECT parts(first_value), parts(last_value) FROM reserve('s', 4096);
SELECT parts(currval('s')), parts(lastval()), parts(nextval('s'));

-- The server's own nextval, which a CHECK calls, stays on this node.
CREATE TABLE checked (x int CHECK (nextval('s') > 0));
INSERT INTO checked VALUES (1);
SELECT parts(lastval()), log_cnt >= 0 AS by_server, parts(nextval('s')) FROM s;
DROP TABLE checked;

-- Identity, serial and COPY
SET seqlocal.default_access_method = snowflake;
CREATE TABLE t (a bigint GENERATED ALWAYS AS IDENTITY, b bigserial, x int);
CREATE TEMP TABLE temporary (id bigserial);
RESET seqlocal.default_access_method;
INSERT INTO temporary DEFAULT VALUES RETURNING snowflake_node(id), is_fresh(id);
DROP TABLE temporary;
CREATE VIEW positions AS
    SELECT a.last_value AS a, b.last_value AS b FROM t_a_seq a, t_b_seq b;
TRUNCATE t RESTART IDENTITY;
SELECT is_fresh(a), is_fresh(b) FROM positions;
INSERT INTO t (x) VALUES (1) RETURNING is_fresh(a), is_fresh(b), lastval() = b;
TRUNCATE t RESTART IDENTITY;
COPY t (x) FROM stdin;
2
3
\.
SELECT x, snowflake_node(a), snowflake_node(b), is_fresh(a), is_fresh(b), lastval() = b
FROM t ORDER BY a;
ALTER TABLE t ALTER a RESTART WITH 2000;
SELECT is_fresh(a) FROM positions;
DROP TABLE t CASCADE;

-- A live table converts without a rewrite, and carries on above its ids.
CREATE TABLE live (id bigserial PRIMARY KEY);
INSERT INTO live SELECT FROM generate_series(1, 1000);
SELECT pg_relation_filenode('live') AS heap, pg_relation_filenode('live_pkey') AS index \gset
PREPARE add AS INSERT INTO live DEFAULT VALUES
    RETURNING id > 1001, snowflake_node(id), is_fresh(id);
EXECUTE add;
BEGIN;
ALTER SEQUENCE live_id_seq SET ACCESS METHOD snowflake;
ROLLBACK;
SELECT last_value, increment_by FROM pg_sequences WHERE sequencename = 'live_id_seq';
ALTER SEQUENCE live_id_seq SET ACCESS METHOD snowflake;
EXECUTE add;
SELECT pg_relation_filenode('live') = :heap, pg_relation_filenode('live_pkey') = :index;

-- Likewise one whose ids have the node above the counter.  Node 900 wrote the
-- last, and its clock was ahead.
CREATE TABLE other_layout (id bigserial PRIMARY KEY);
INSERT INTO other_layout
SELECT snowflake_floor(now() - interval '1 ms') + (node << 12) + counter
FROM generate_series(0, 1023, 31) node, generate_series(0, 4095, 63) counter;
ALTER SEQUENCE other_layout_id_seq SET ACCESS METHOD snowflake;
INSERT INTO other_layout DEFAULT VALUES RETURNING id > (SELECT max(id) FROM other_layout);
ALTER SEQUENCE other_layout_id_seq SET ACCESS METHOD builtin;
INSERT INTO other_layout VALUES (setval('other_layout_id_seq', :future + (900 << 12) + 55));
ALTER SEQUENCE other_layout_id_seq SET ACCESS METHOD snowflake;
INSERT INTO other_layout DEFAULT VALUES
RETURNING id > (SELECT max(id) FROM other_layout), parts(id);

-- Under any other method, and without the extension, ids stay on this node.
SELECT parts(setval('s', :future));
ALTER SEQUENCE s SET ACCESS METHOD seqlocal;
SELECT parts(max(id)), array_agg(DISTINCT id & 1023)
FROM (SELECT nextval('s') FROM generate_series(1, 1000)) d (id);
ALTER SEQUENCE s SET ACCESS METHOD ordered;
SELECT parts(nextval('s'));
ALTER SEQUENCE s SET ACCESS METHOD builtin;
SELECT parts(nextval('s'));
CREATE SEQUENCE never_used USING snowflake;
DROP EXTENSION seqlocal CASCADE;
SELECT nextval('never_used') & 1023 FROM generate_series(1, 2);
INSERT INTO live SELECT FROM generate_series(1, 2)
RETURNING id & 1023, id > (SELECT max(id) FROM live);

SET client_min_messages = error;
DROP SCHEMA flakes CASCADE;
