-- What routing shows of itself, and what it refuses
SET client_min_messages = error;
CREATE EXTENSION seqlocal;
RESET client_min_messages;
SET seqlocal.max_age = '1h';

CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY);
CREATE SEQUENCE s USING seqlocal;
CREATE SEQUENCE b;
EXPLAIN (VERBOSE, COSTS OFF) SELECT nextval('s'), nextval('b'), currval('s'), lastval();
EXPLAIN (VERBOSE, COSTS OFF) SELECT nextval('b'::text), setval('b', 1);
EXPLAIN (VERBOSE, COSTS OFF) INSERT INTO t VALUES (DEFAULT) RETURNING setval('b', 1);
ALTER SEQUENCE t_id_seq SET ACCESS METHOD ordered;
EXPLAIN (VERBOSE, COSTS OFF) INSERT INTO t VALUES (DEFAULT) RETURNING setval('s', 1);

SELECT seqlocal_internal.routed_nextval('s');
SELECT seqlocal_internal.routed_setval('s', 1);
SELECT seqlocal_internal.routed_argument(0, NULL::text);
SELECT 'x'::seqlocal.sequence_am_handler;
PREPARE q (bigint, text) AS SELECT $1, $2;
EXECUTE q(length(seqlocal_internal.routed_argument(0, NULL::text)), nextval('b') + 1);
EXECUTE q(seqlocal_internal.routed_argument(0, NULL::text)::int, seqlocal_internal.routed_argument(1, 1));

-- Some servers refuse this before we do.
DO $$
BEGIN
    PERFORM seqlocal_internal.routed_identity8('s', NULL);
EXCEPTION WHEN feature_not_supported OR undefined_function OR cannot_coerce THEN
    RAISE NOTICE 'refused';
END
$$;
SELECT is_called FROM s;

-- The server's currval and lastval know our values, whoever asks.
CREATE TABLE checked (x bigint CHECK (x = currval('s') AND x = lastval()));
INSERT INTO checked SELECT nextval('s') FROM generate_series(1, 200);

-- They stay right when the server draws the very value that we drew before.
CREATE TABLE drawing (x bigint CHECK (nextval('s') > 0));
ALTER SEQUENCE s RESTART 200;
SELECT nextval('b');
INSERT INTO drawing VALUES (0);
SELECT currval('s'), lastval(), nextval('s');

DROP EXTENSION seqlocal;
SELECT currval('s'), lastval(), nextval('s');

DROP TABLE t, checked, drawing;
DROP SEQUENCE s, b;
