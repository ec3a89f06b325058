-- Catching up

CREATE FUNCTION seqlocal_internal.catch_up_target(sequence regclass) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    step bigint := (SELECT sign(seqincrement) FROM pg_sequence
                    WHERE seqrelid = sequence);
    fed record;
    furthest bigint[] := '{}';
BEGIN
    FOR fed IN SELECT * FROM seqlocal_internal.columns_to_read(sequence) LOOP
        IF fed.obstacle IS NULL THEN
            furthest := furthest || seqlocal_internal.furthest_value(
                fed.relation, fed.column_name,
                -9223372036854775808, 9223372036854775807, step);
        ELSE
            RAISE WARNING 'passing over column %.% of sequence %',
                fed.relation, quote_ident(fed.column_name), sequence
                USING DETAIL = fed.obstacle;
        END IF;
    END LOOP;
    IF NOT FOUND THEN
        RAISE NOTICE 'passing over sequence %, which feeds no known column', sequence;
    END IF;
    RETURN (SELECT CASE WHEN step > 0 THEN max(v) ELSE min(v) END
            FROM unnest(furthest) v);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.catch_up_target IS
    'the furthest value in the columns that a sequence feeds';

-- Moving a sequence cannot be rolled back, so everything is read before
-- anything moves.  Sequences that are already far enough are passed on too: a
-- backend may hold a block that imported rows lie in.
CREATE OR REPLACE FUNCTION seqlocal.catch_up(schema regnamespace)
RETURNS TABLE (sequence regclass, old_value bigint, new_value bigint)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    sequences regclass[];
    targets bigint[];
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

    SELECT coalesce(array_agg(s.sequence), '{}'), coalesce(array_agg(target), '{}')
    INTO sequences, targets
    FROM seqlocal_internal.sequences_of(schema) s, seqlocal_internal.catch_up_target(s.sequence) target
    WHERE target IS NOT NULL;

    FOR late IN SELECT * FROM seqlocal_internal.late_bound_defaults(schema) LOOP
        RAISE WARNING 'passing over %', late.object USING
            DETAIL = 'It looks its sequence up by name at each call.',
            HINT = coalesce(late.cure, 'Use seqlocal.advance on that sequence.');
    END LOOP;

    RETURN QUERY SELECT * FROM seqlocal_internal.advance_all(sequences, targets);
END
$$;
COMMENT ON FUNCTION seqlocal.catch_up IS
    'advance every sequence in a schema past the columns that it feeds';
