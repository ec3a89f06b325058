-- Who may use the extension's objects, and what its functions run with

-- This is spelled out, so that default privileges make no difference.  Every
-- function runs with its caller's privileges.  Those that the server or the
-- library calls, such as handlers, need no grant.
--
-- Changing a schema's catalog row also makes every backend drop its cached
-- plans, which it must do to have its sequence calls routed.
GRANT USAGE ON SCHEMA seqlocal, seqlocal_internal TO PUBLIC;

DO $$
DECLARE
    object record;
BEGIN
    FOR object IN
        SELECT o.type, o.identity
        FROM pg_depend d JOIN pg_extension e ON e.oid = refobjid,
             pg_identify_object(classid, objid, 0) o
        WHERE refclassid = e.tableoid AND deptype = 'e' AND extname = 'seqlocal'
          AND (o.type IN ('view', 'materialized view', 'function', 'procedure')
               OR objid IN (SELECT reltype FROM pg_class WHERE relkind = 'c'))
          AND o.identity !~ '(_handler(_in|_out)?|load_before_drop|load_for_triggers)"?[(]'
    LOOP
        EXECUTE format('GRANT %s %s TO PUBLIC',
                       CASE WHEN object.type LIKE '%view' THEN 'SELECT ON'
                            WHEN object.type = 'type' THEN 'USAGE ON TYPE'
                            ELSE 'EXECUTE ON ROUTINE' END, object.identity);
    END LOOP;
END
$$;

REVOKE EXECUTE ON FUNCTION seqlocal.reset_stats FROM PUBLIC;

-- Each function that is written in SQL has a search_path that no caller can add
-- to.  Those that users call also fix whatever else could change how they, and
-- the ones that they call, are parsed or planned, or how names are printed.

DO $$
DECLARE
    function regprocedure;
    is_public boolean;
BEGIN
    FOR function, is_public IN
        SELECT p.oid, pronamespace = 'seqlocal'::regnamespace
        FROM pg_proc p JOIN pg_language l ON l.oid = prolang
        WHERE pronamespace IN ('seqlocal'::regnamespace, 'seqlocal_internal'::regnamespace)
          AND lanname <> 'c' AND prorettype <> 'event_trigger'::regtype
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
