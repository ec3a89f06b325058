-- The commands that give an object's successor what its definition does not:
-- privileges, comments, labels and the settings of its columns
--
-- These functions only read catalogs that everybody may read.

-- One command, the SlStage that it belongs to, and who runs it:
--   caller    it concerns objects that may have two owners, and runs no code
--   keeper    it parses no expression; see sl_widen_keeper
--   creator   it parses some; see sl_widen_creator
--   owner     it evaluates some
--   an OID    it must be recorded as this role's grant
CREATE TYPE seqlocal_internal.widen_step AS (stage integer, runner text, command text);

CREATE FUNCTION seqlocal_internal.widen_role(role oid) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE role WHEN 0 THEN 'PUBLIC' ELSE role::regrole::text END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_role IS 'a grantee, as a command names it';

-- Some servers note a version of their own on each column.  pg_dump leaves that
-- out too.
CREATE FUNCTION seqlocal_internal.widen_options(options text[], prefix text DEFAULT '')
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT string_agg(format('%s%I = %L', prefix, option_name, option_value), ', ')
    FROM pg_options_to_table(options) WHERE option_name <> 'pg_attver'
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_options IS
    'stored options, as a command lists them';

CREATE FUNCTION seqlocal_internal.widen_remarks(
    stage integer, class oid, object oid, part integer, target text)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
        SELECT stage, 'keeper', format('COMMENT ON %s IS %L', target, description)
        FROM pg_description WHERE (objoid, classoid, objsubid) = (object, class, part);
    RETURN QUERY
        SELECT stage, 'keeper',
               format('SECURITY LABEL FOR %I ON %s IS %L', provider, target, label)
        FROM pg_seclabel WHERE (objoid, classoid, objsubid) = (object, class, part)
        ORDER BY provider;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_remarks IS
    'the commands that restore a comment and security labels';

CREATE FUNCTION seqlocal_internal.widen_grants(
    target text, owner oid, acl aclitem[], column_name name DEFAULT NULL)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
        SELECT 5, CASE grantor WHEN owner THEN 'keeper' ELSE grantor::text END,
               format('GRANT %s ON %s TO %s%s',
                      string_agg(concat(privilege_type, ' (' || quote_ident(column_name) || ')'),
                                 ', ' ORDER BY privilege_type),
                      target, seqlocal_internal.widen_role(grantee),
                      CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
        FROM unnest(acl) WITH ORDINALITY AS a (item, place), aclexplode(ARRAY[item])
        GROUP BY place, grantor, grantee, is_grantable
        ORDER BY place, is_grantable;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_grants IS
    'the commands that grant a list of privileges, in its order';

-- A new object gets the default privileges of whoever creates it.  We cannot
-- know who will paste the commands, so they revoke what any role's would add.
CREATE FUNCTION seqlocal_internal.widen_privileges(
    target text, kind "char", schema oid, owner oid, acl aclitem[])
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    by_default oid[] := ARRAY(
        SELECT coalesce(grantee, 0)
        FROM pg_default_acl LEFT JOIN aclexplode(nullif(defaclacl, '{}')) ON true
        WHERE defaclobjtype = kind AND defaclnamespace IN (0, schema));
BEGIN
    IF acl IS NULL AND by_default = '{}' THEN
        RETURN;
    END IF;
    RETURN QUERY
        SELECT 5, 'keeper',
               format('REVOKE ALL ON %s FROM %s', target,
                      string_agg(DISTINCT seqlocal_internal.widen_role(role), ', '))
        FROM unnest(by_default || ARRAY[0, owner]) AS role;
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_grants(
        target, owner, coalesce(acl, acldefault(kind, owner)));
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_privileges IS
    'the commands that give a new object exactly these privileges';

CREATE FUNCTION seqlocal_internal.widen_column_properties(
    relation regclass, part integer, with_storage boolean)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    a record;
BEGIN
    FOR a IN
        SELECT attname, attnum, attacl, relowner, ARRAY[
            CASE WHEN attnum > 0 AND attstattarget >= 0 THEN 'SET STATISTICS ' || attstattarget::text END,
            'SET (' || seqlocal_internal.widen_options(attoptions) || ')',
            (SELECT 'OPTIONS (' || string_agg(format('%I %L', option_name, option_value), ', ') || ')'
             FROM pg_options_to_table(attfdwoptions)),
            CASE WHEN with_storage AND attstorage <> typstorage THEN 'SET STORAGE ' ||
                CASE attstorage WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL'
                                WHEN 'm' THEN 'MAIN' ELSE 'EXTENDED' END END,
            CASE WHEN with_storage THEN 'SET COMPRESSION ' ||
                CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END END] AS clauses,
            EXISTS (SELECT FROM pg_description WHERE objoid = relation AND objsubid = attnum)
            OR EXISTS (SELECT FROM pg_seclabel WHERE objoid = relation AND objsubid = attnum)
                AS has_remarks
        FROM pg_attribute
             JOIN pg_class c ON c.oid = attrelid
             JOIN pg_type t ON t.oid = atttypid
        WHERE attrelid = relation AND part IN (0, attnum)
        ORDER BY attnum
    LOOP
        CONTINUE WHEN num_nonnulls(VARIADIC a.clauses) = 0 AND a.attacl IS NULL AND NOT a.has_remarks;
        RETURN QUERY
            SELECT 5, 'keeper', format('ALTER TABLE %s ALTER COLUMN %I %s', relation, a.attname, clause)
            FROM unnest(a.clauses) AS clause WHERE clause IS NOT NULL;
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_grants(
            'TABLE ' || relation, a.relowner, a.attacl, a.attname);
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
            5, 'pg_class'::regclass, relation, a.attnum, format('COLUMN %s.%I', relation, a.attname));
    END LOOP;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_column_properties IS
    'the commands that restore the properties of one column, or for 0 of all';

-- An administrator may have moved the relation to where its owner could not.
-- Moving it copies pages, and runs no code.
CREATE FUNCTION seqlocal_internal.widen_tablespace(relation regclass, target text)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE sql STABLE AS $$
    SELECT 5, CASE WHEN has_tablespace_privilege(relowner, s.oid, 'CREATE')
                   THEN 'keeper' ELSE 'caller' END,
           format('ALTER %s SET TABLESPACE %I', target, spcname)
    FROM pg_class c JOIN pg_tablespace s ON s.oid = reltablespace
    WHERE c.oid = relation
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_tablespace IS
    'the command that moves a new relation to the tablespace of this one';

CREATE FUNCTION seqlocal_internal.widen_index_properties(index regclass)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_tablespace(index, 'INDEX ' || index);
    RETURN QUERY
        SELECT 5, 'keeper', command
        FROM pg_index
             JOIN pg_class c ON c.oid = indexrelid
             LEFT JOIN pg_inherits ON inhrelid = indexrelid,
             unnest(ARRAY[
                 'ALTER INDEX ' || inhparent::regclass || ' ATTACH PARTITION ' || index,
                 CASE WHEN indisclustered THEN
                     format('ALTER TABLE %s CLUSTER ON %I', indrelid::regclass, relname) END,
                 CASE WHEN indisreplident THEN
                     format('ALTER TABLE ONLY %s REPLICA IDENTITY USING INDEX %I',
                            indrelid::regclass, relname) END]) AS command
        WHERE indexrelid = index AND command IS NOT NULL;
    RETURN QUERY
        SELECT 5, 'keeper', format('ALTER INDEX %s ALTER COLUMN %s SET STATISTICS %s',
                                   index, attnum, attstattarget)
        FROM pg_attribute WHERE attrelid = index AND attstattarget >= 0 ORDER BY attnum;
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        5, 'pg_class'::regclass, index, 0, 'INDEX ' || index);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_index_properties IS
    'the commands that restore the properties of an index';

CREATE FUNCTION seqlocal_internal.widen_firing(state "char") RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE state WHEN 'D' THEN 'DISABLE' WHEN 'R' THEN 'ENABLE REPLICA'
                      WHEN 'A' THEN 'ENABLE ALWAYS' ELSE 'ENABLE' END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_firing IS
    'when a trigger or rule fires, as ALTER TABLE says it';
