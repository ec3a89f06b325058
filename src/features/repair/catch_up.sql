-- Advancing sequences past the columns that they feed; see catch_up.c

CREATE FUNCTION seqlocal_internal.catch_up_sequences(schema regnamespace, dry_run boolean)
RETURNS TABLE (sequence regclass, old_value bigint, new_value bigint)
AS 'MODULE_PATHNAME', 'seqlocal_catch_up_sequences' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.catch_up_sequences IS
    'catch_up, less the warnings that take a text search';

CREATE FUNCTION seqlocal_internal.catch_up(schema regnamespace, dry_run boolean)
RETURNS TABLE (sequence regclass, old_value bigint, new_value bigint)
LANGUAGE plpgsql AS $$
DECLARE
    unknown record;
BEGIN
    IF dry_run IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'dry_run must not be null';
    ELSIF NOT dry_run AND current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING
            MESSAGE = 'cannot execute catch_up() in a read-only transaction';
    END IF;

    FOR unknown IN
        SELECT * FROM seqlocal_internal.findings_in_text(schema, false) f
        ORDER BY f.object COLLATE "C", f.sequence
    LOOP
        RAISE WARNING 'passing over %', unknown.object USING
            DETAIL = unknown.detail,
            HINT = coalesce(unknown.cure, 'Use seqlocal.advance if it needs that.');
    END LOOP;

    RETURN QUERY SELECT * FROM seqlocal_internal.catch_up_sequences(schema, dry_run);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.catch_up IS
    'catch_up for a schema, or for all if that is null';

CREATE FUNCTION seqlocal.catch_up(schema regnamespace, dry_run boolean)
RETURNS TABLE (sequence regclass, old_value bigint, new_value bigint)
LANGUAGE plpgsql AS $$
BEGIN
    IF schema IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'schema must not be null';
    END IF;
    RETURN QUERY SELECT * FROM seqlocal_internal.catch_up(schema, dry_run);
END
$$;
COMMENT ON FUNCTION seqlocal.catch_up(regnamespace, boolean) IS
    'catch_up, or with dry_run only its result';

CREATE FUNCTION seqlocal.catch_up(schema regnamespace)
RETURNS TABLE (sequence regclass, old_value bigint, new_value bigint)
LANGUAGE plpgsql AS $$
BEGIN
    IF schema IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'schema must not be null';
    END IF;
    RETURN QUERY SELECT * FROM seqlocal_internal.catch_up(schema, false);
END
$$;
COMMENT ON FUNCTION seqlocal.catch_up(regnamespace) IS
    'advance every sequence in a schema past the columns that it feeds';

CREATE FUNCTION seqlocal.catch_up_all(dry_run boolean DEFAULT false)
RETURNS TABLE (sequence regclass, old_value bigint, new_value bigint)
LANGUAGE sql AS 'SELECT * FROM seqlocal_internal.catch_up(NULL, dry_run)';
COMMENT ON FUNCTION seqlocal.catch_up_all IS 'catch_up for every schema';
