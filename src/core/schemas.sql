-- The extension's schemas: "seqlocal" for the public names and the handlers,
-- and "seqlocal_internal" for the rest

SET LOCAL search_path = pg_catalog, pg_temp;

-- Our functions call each other by name, and superusers run them.  A role that
-- has an object in one of these schemas could have it chosen in place of ours.
-- CREATE EXTENSION adopts a schema that exists, and default privileges may let
-- a role create in a new one, so look first.
DO $$
BEGIN
    IF EXISTS (SELECT FROM pg_proc WHERE pronamespace = 'seqlocal'::regnamespace)
       OR EXISTS (SELECT FROM (SELECT oid, nspowner FROM pg_namespace
                               UNION ALL SELECT oprnamespace, oprowner FROM pg_operator
                               UNION ALL SELECT typnamespace, typowner FROM pg_type
                               UNION ALL SELECT relnamespace, relowner FROM pg_class)
                                  AS o (schema, owner)
                              JOIN pg_roles r ON r.oid = owner
                  WHERE schema = 'seqlocal'::regnamespace AND NOT rolsuper) THEN
        RAISE invalid_schema_definition USING
            MESSAGE = 'schema "seqlocal" is not safe to install into',
            DETAIL = 'It contains functions, or a role that is not a superuser owns it or '
                     'an object in it.',
            HINT = 'Drop or rename the schema.';
    END IF;

    -- Tools that dump a list of schemas create this one before the extension.
    IF to_regnamespace('seqlocal_internal') IS NOT NULL THEN
        DROP SCHEMA seqlocal_internal;
    END IF;
EXCEPTION WHEN dependent_objects_still_exist THEN
    RAISE invalid_schema_definition USING
        MESSAGE = 'schema "seqlocal_internal" exists, and is not empty',
        HINT = 'Drop or rename the schema.';
END
$$;

CREATE SCHEMA seqlocal_internal;
COMMENT ON SCHEMA seqlocal_internal IS
    'the parts of extension seqlocal that may change in any release';

-- Only superusers create objects in either.
DO $$
DECLARE
    open record;
BEGIN
    FOR open IN
        SELECT DISTINCT nspname,
               CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM pg_namespace, aclexplode(nspacl)
        WHERE nspname IN ('seqlocal', 'seqlocal_internal')
          AND privilege_type = 'CREATE' AND grantee <> nspowner
    LOOP
        EXECUTE format('REVOKE CREATE ON SCHEMA %I FROM %s CASCADE',
                       open.nspname, open.role);
    END LOOP;
END
$$;
