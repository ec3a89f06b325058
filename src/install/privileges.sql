-- Who may use the new objects, spelled out so that default privileges make no
-- difference.  Every function runs with its caller's privileges.

GRANT USAGE ON SCHEMA seqlocal_internal TO PUBLIC;
GRANT SELECT ON seqlocal.metrics, seqlocal.problems, seqlocal.counters TO PUBLIC;
GRANT EXECUTE ON FUNCTION seqlocal.next_in, seqlocal.number_rows TO PUBLIC;
GRANT USAGE ON TYPE seqlocal_internal.piece TO PUBLIC;
GRANT USAGE ON TYPE seqlocal_internal.widen_step TO PUBLIC;
GRANT EXECUTE ON FUNCTION seqlocal.widen TO PUBLIC;

-- The functions that earlier versions made keep the privileges that they have.
DO $$
DECLARE
    function regprocedure;
BEGIN
    FOR function IN
        SELECT oid FROM pg_proc p
        WHERE pronamespace = 'seqlocal_internal'::regnamespace
          AND proname !~ '^(routed|sequence)_|^(get_counters|load_before_drop)$'
    LOOP
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', function);
    END LOOP;
END
$$;

-- A function that does what an older one does must not reopen it, if a DBA has
-- closed that.
DO $$
DECLARE
    newer regprocedure;
    older regprocedure;
BEGIN
    FOR newer, older IN VALUES
        ('seqlocal.catch_up(regnamespace, boolean)', 'seqlocal.catch_up(regnamespace)'),
        ('seqlocal.advance(regclass, bigint, text)', 'seqlocal.advance(regclass, bigint)'),
        ('seqlocal.catch_up_all(boolean)', 'seqlocal.catch_up(regnamespace)'),
        ('seqlocal.set_database_access_method(name, regclass[])',
         'seqlocal.set_schema_access_method(regnamespace, name)')
    LOOP
        IF has_function_privilege('public', older, 'EXECUTE') THEN
            EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', newer);
        ELSE
            EXECUTE format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', newer);
            RAISE WARNING 'function % is not granted to PUBLIC', newer USING
                HINT = format('Grant it to the roles that may execute %s.', older);
        END IF;
    END LOOP;
END
$$;
