-- The extension's schemas: "seqlocal" for the public names and the handlers,
-- and "seqlocal_internal" for the rest

SET LOCAL search_path = pg_catalog, pg_temp;

-- Our functions call each other by name, and superusers run them.  A role that
-- has an object in one of these schemas could have it chosen in place of ours.
-- Default privileges may have let a role create there, so look first.
DO $$
DECLARE
    planted text := (
        SELECT string_agg(pg_describe_object(classid, o.oid, 0), ', ')
        FROM (SELECT tableoid, oid, pronamespace, proowner FROM pg_proc
              UNION ALL SELECT tableoid, oid, oprnamespace, oprowner FROM pg_operator
              UNION ALL SELECT tableoid, oid, typnamespace, typowner FROM pg_type
              UNION ALL SELECT tableoid, oid, relnamespace, relowner FROM pg_class)
                 AS o (classid, oid, schema, owner)
             JOIN pg_roles r ON r.oid = owner
        WHERE schema = 'seqlocal'::regnamespace AND NOT rolsuper);
BEGIN
    IF planted IS NOT NULL THEN
        RAISE invalid_schema_definition USING
            MESSAGE = 'schema "seqlocal" is not safe to update',
            DETAIL = format('Roles that are not superusers own %s.', planted),
            HINT = 'Find out how they came there, and drop or move them.';
    ELSIF (SELECT NOT rolsuper FROM pg_namespace n JOIN pg_roles r ON r.oid = nspowner
           WHERE nspname = 'seqlocal') THEN
        RAISE invalid_schema_definition USING
            MESSAGE = 'schema "seqlocal" is not safe to update',
            DETAIL = 'Its owner is not a superuser.';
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

-- From now on only superusers create objects in either.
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
