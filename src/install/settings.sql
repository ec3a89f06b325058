-- The settings that the functions written in SQL run with
--
-- Each has a search_path that no caller can add to.  Those that users call also
-- fix whatever else could change how they, and the ones that they call, are
-- parsed or planned, or how names are printed.

DO $$
DECLARE
    function regprocedure;
    is_public boolean;
BEGIN
    FOR function, is_public IN
        SELECT p.oid, pronamespace = 'seqlocal'::regnamespace
        FROM pg_proc p JOIN pg_language l ON l.oid = prolang
        WHERE pronamespace IN ('seqlocal'::regnamespace, 'seqlocal_internal'::regnamespace)
          AND lanname <> 'c' AND proname <> 'load_before_drop'
    LOOP
        EXECUTE format('ALTER FUNCTION %s SET search_path = pg_catalog, pg_temp', function);
        IF is_public THEN
            EXECUTE format('ALTER FUNCTION %s SET standard_conforming_strings = on '
                           'SET quote_all_identifiers = off SET array_nulls = on '
                           'SET transform_null_equals = off SET exit_on_error = off '
                           'SET jit = off SET enable_hashjoin = on', function);
        END IF;
    END LOOP;
END
$$;
