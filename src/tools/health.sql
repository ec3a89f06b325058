-- What is wrong with sequences.  Each check returns a row for each problem that
-- it finds; see health.c, range.sql and text_search.sql.

CREATE FUNCTION seqlocal_internal.check_sequences(schema regnamespace, scan boolean)
RETURNS TABLE (sequence regclass, problem text, detail text, cure text)
AS 'MODULE_PATHNAME', 'seqlocal_check_sequences' LANGUAGE C
SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION seqlocal_internal.check_sequences IS
    'the checks of health that look at one sequence and its columns';

CREATE OR REPLACE FUNCTION seqlocal.health(schema regnamespace DEFAULT NULL,
                                scan boolean DEFAULT false)
RETURNS TABLE (sequence regclass, problem text, detail text, cure text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF scan IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'scan must not be null';
    END IF;

    RETURN QUERY
    WITH sequences AS (
        SELECT * FROM seqlocal_internal.sequences_of(schema)
    ), findings AS (
        SELECT DISTINCT * FROM seqlocal_internal.check_sequences(schema, scan)
        UNION ALL
        SELECT s.sequence, f.* FROM sequences s, seqlocal_internal.check_range(s.sequence) f
        UNION ALL
        SELECT f.*
        FROM (SELECT array_agg(s.sequence) FILTER (WHERE inexact_last_value),
                     array_agg(s.sequence) FILTER (WHERE sparse_low_bits)
              FROM sequences s WHERE inexact_last_value OR sparse_low_bits
              HAVING count(*) > 0) AS unusual (inexact, sparse),
             seqlocal_internal.check_texts(inexact, sparse) f
        UNION ALL
        SELECT d.sequence, 'not_checked',
               format('Nothing ties %s to a sequence, which it looks up by name '
                      'at each call.', d.object), d.cure
        FROM seqlocal_internal.late_bound_defaults(schema) d
        UNION ALL
        SELECT f.* FROM seqlocal_internal.check_indirect() f
        WHERE f.sequence IN (SELECT s.sequence FROM sequences s)
        UNION ALL
        SELECT NULL, 'not_checked',
               'This transaction''s snapshot may miss rows. Use READ COMMITTED.', NULL
        WHERE seqlocal_internal.snapshot_is_fixed()
    )
    SELECT * FROM findings f
    ORDER BY f.sequence::text COLLATE "C", f.problem COLLATE "C", f.detail COLLATE "C";
END
$$;
COMMENT ON FUNCTION seqlocal.health IS
    'what is wrong with the sequences of a schema, or of all, and the cures';
