-- Advancing sequences past the columns that they feed; see catch_up.c

CREATE FUNCTION seqlocal_internal.catch_up_sequences(schema regnamespace)
RETURNS TABLE (sequence regclass, old_value bigint, new_value bigint)
AS 'MODULE_PATHNAME', 'seqlocal_catch_up_sequences' LANGUAGE C
SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION seqlocal_internal.catch_up_sequences IS
    'catch_up, less the warnings that take a text search';

CREATE OR REPLACE FUNCTION seqlocal.catch_up(schema regnamespace)
RETURNS TABLE (sequence regclass, old_value bigint, new_value bigint)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    late record;
BEGIN
    IF schema IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'schema must not be null';
    ELSIF current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING
            MESSAGE = 'cannot execute catch_up() in a read-only transaction';
    ELSIF seqlocal_internal.snapshot_is_fixed() THEN
        RAISE invalid_transaction_state USING
            MESSAGE = 'cannot execute catch_up() with a fixed snapshot',
            HINT = 'Use isolation level READ COMMITTED.';
    END IF;

    FOR late IN SELECT * FROM seqlocal_internal.late_bound_defaults(schema) LOOP
        RAISE WARNING 'passing over %', late.object USING
            DETAIL = 'It looks its sequence up by name at each call.',
            HINT = coalesce(late.cure, 'Use seqlocal.advance on that sequence.');
    END LOOP;

    RETURN QUERY SELECT * FROM seqlocal_internal.catch_up_sequences(schema);
END
$$;
COMMENT ON FUNCTION seqlocal.catch_up IS
    'advance every sequence in a schema past the columns that it feeds';
