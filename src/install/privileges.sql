-- Who may use the new objects, spelled out so that default privileges make no
-- difference.  Every function runs with its caller's privileges.

GRANT USAGE ON SCHEMA seqlocal_internal TO PUBLIC;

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
