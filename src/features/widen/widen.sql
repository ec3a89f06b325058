-- Making a sequence and its columns bigint; see widen.c

-- For posts.id these are post_id, posts_id and parent_post_id, say; for
-- film.film_id, any film_id.  A column with a key or a sequence of its own is
-- accounted for.
CREATE FUNCTION seqlocal_internal.widen_lookalikes(relation oid, part integer)
RETURNS TABLE (relid oid, attnum smallint, name text) LANGUAGE sql STABLE AS $$
    WITH names AS MATERIALIZED (
        SELECT DISTINCT lower(name) AS name
        FROM pg_class c JOIN pg_attribute a ON attrelid = c.oid,
             unnest(ARRAY[relname, regexp_replace(relname, 's$', ''),
                          regexp_replace(relname, 'es$', ''),
                          regexp_replace(relname, 'ies$', 'y')]::text[]) AS stem,
             unnest(ARRAY[stem || '_' || attname,
                          CASE WHEN attname ~* '_id$' THEN attname::text END]) AS name
        WHERE c.oid = relation AND a.attnum = part)
    SELECT c.oid, a.attnum, format('%s.%I', c.oid::regclass, attname)
    FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid
    WHERE atttypid IN ('smallint'::regtype, 'integer'::regtype)
      AND relkind IN ('r', 'p') AND relpersistence <> 't' AND attinhcount = 0 AND attidentity = ''
      AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
      AND EXISTS (SELECT FROM names
                  WHERE right('_' || lower(attname), length(name) + 1) = '_' || name)
      AND NOT EXISTS (SELECT FROM pg_constraint
                      WHERE conrelid = c.oid AND contype = 'f' AND a.attnum = ANY (conkey))
      AND NOT EXISTS (SELECT FROM pg_depend JOIN pg_sequence ON seqrelid = objid
                      WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass
                        AND refobjid = c.oid AND refobjsubid = a.attnum)
    ORDER BY 3
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_lookalikes IS
    'the narrow columns whose names suggest that they refer to this one';

CREATE FUNCTION seqlocal_internal.widen_access(class oid, object oid) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT concat_ws(' ', holder, item) FROM (
            SELECT relowner::text, coalesce(relacl, acldefault('r', relowner)) FROM pg_class
            WHERE class = 'pg_class'::regclass AND oid = object
            UNION ALL
            SELECT attname, attacl FROM pg_attribute
            WHERE class = 'pg_class'::regclass AND attrelid = object
            UNION ALL
            SELECT proowner::text, coalesce(proacl, acldefault('f', proowner)) FROM pg_proc
            WHERE class = 'pg_proc'::regclass AND oid = object) o (holder, acl),
            unnest(acl) AS item
        ORDER BY 1);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_access IS
    'who may do what with a view or a function, as a string to compare';

CREATE FUNCTION seqlocal_internal.widen_oid_columns()
RETURNS TABLE (relation oid, part smallint) LANGUAGE sql STABLE AS $$
    SELECT attrelid, attnum FROM pg_attribute
    WHERE attrelid >= 16384
      AND atttypid = ANY ('{regclass, regproc, regprocedure, regtype}'::regtype[])
      AND (SELECT relkind IN ('r', 'm') AND relpersistence <> 't' FROM pg_class WHERE oid = attrelid)
      AND EXISTS (SELECT FROM unnest(ARRAY[attrelid, pg_partition_root(attrelid)]) AS way
                  WHERE has_column_privilege(way, attname, 'SELECT') AND NOT row_security_active(way))
    ORDER BY 1, 2
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_oid_columns IS
    'the columns that hold OIDs of relations, functions or types, and that the caller may read';

-- The keys that the server derives for partitions go by their tables, since their
-- names are made up anew.  Since version 18 a constraint can be NOT ENFORCED.
CREATE FUNCTION seqlocal_internal.widen_constraint_states(relations oid[])
RETURNS TABLE (description text, state text, is_not_null boolean) LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN contype = 'f' AND conparentid <> 0
                THEN format('a foreign key from %s to %s', conrelid::regclass, confrelid::regclass)
                ELSE pg_describe_object(tableoid, oid, 0) END,
           concat(convalidated, to_jsonb(c) -> 'conenforced'), contype = 'n'
    FROM unnest(relations) r (relation),
         LATERAL (SELECT tableoid, * FROM pg_constraint WHERE conrelid = relation OFFSET 0) c
    WHERE contype IN ('c', 'f', 'n')
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_constraint_states IS
    'whether the constraints of these tables are valid and enforced';

-- A publisher cannot see how its subscribers are set up.
CREATE FUNCTION seqlocal_internal.widen_replication(relations oid[])
RETURNS TABLE (message text, detail text) LANGUAGE sql STABLE AS $$
    SELECT format('subscriptions to publication %I may stop', pubname),
           'One with "binary" stops at the next change, and any other at the first id that '
           'its column cannot hold, until its tables are widened too.'
    FROM pg_publication p
    WHERE EXISTS (SELECT FROM pg_get_publication_tables(pubname::text) t
                  WHERE t.relid = ANY (relations))
    UNION
    SELECT format('subscription %I will stop at the next change', subname),
           'It has "binary", which needs the same types on the publisher. '
           'Turn that off until those tables are widened too.'
    FROM pg_subscription_rel JOIN pg_subscription s ON s.oid = srsubid
    WHERE srrelid = ANY (relations) AND subbinary
    ORDER BY 1
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_replication IS
    'the notices for logical replication from or to these tables';

CREATE FUNCTION seqlocal.widen(
    sequence regclass, also text[] DEFAULT '{}', dry_run boolean DEFAULT false,
    reviewed regprocedure[] DEFAULT '{}')
RETURNS TABLE (command text)
AS 'MODULE_PATHNAME', 'seqlocal_widen_sequence' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.widen IS
    'make a sequence, its columns and all that refers to them bigint';
