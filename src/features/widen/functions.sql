-- The text that may use a column or a sequence, though the catalogs do not say so
--
-- A search for names finds too much rather than too little.  "shared" is the
-- caller's search_path.

-- A long name may have been cut short by the server.
CREATE FUNCTION seqlocal_internal.widen_pattern(names text[]) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT '(?:^|[^\w$])(' || string_agg(DISTINCT concat(
               regexp_replace(replace(name, '"', '""'), '[$()*+.?[\\^{|]', '\\\&', 'g'),
               CASE WHEN octet_length(name) >= 60 THEN '\w*' END), '|') || ')(?:[^\w$]|$)'
    FROM unnest(names) AS name
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_pattern IS
    'a regular expression that finds any of these names as a word';

-- Where each tenant has a schema, its functions name its own tables.  We assume
-- that only if neither schema is in the caller's path.
CREATE FUNCTION seqlocal_internal.widen_may_mean(
    source text, home oid, name name, schema oid, shared oid[])
RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT source ~* seqlocal_internal.widen_pattern(ARRAY[name])
       AND (home = schema OR ARRAY[home, schema] && shared
            OR NOT EXISTS (SELECT FROM pg_class WHERE relname = name AND relnamespace = home)
            OR source ~* (SELECT seqlocal_internal.widen_pattern(ARRAY[nspname])
                          FROM pg_namespace WHERE oid = schema))
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_may_mean IS
    'whether the text of an object in schema "home" may name the one in "schema"';

-- plpgsql_check applies a function's settings, so one with a lock_timeout of its
-- own could make us wait while we hold the tables.
CREATE FUNCTION seqlocal_internal.widen_can_read(function oid) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT NOT EXISTS (SELECT FROM pg_type WHERE oid = ANY (proargtypes) AND typtype = 'p')
       AND (lanname = 'sql' OR lanname = 'plpgsql' AND concat(proconfig) !~ '\mlock_timeout='
            AND EXISTS (SELECT FROM pg_extension WHERE extname = 'plpgsql_check'))
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang WHERE p.oid = function
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_can_read IS 'whether bodies.c can parse a function';

-- Why reading a function would not tell whether it still works, or null.
-- plpgsql_check gives a record the type of the last assignment in the text, which
-- is right only if there is one.  So we count where a record stands by itself:
-- in its declaration, and once more.  Likewise it knows only a cursor's last query.
CREATE FUNCTION seqlocal_internal.widen_doubt(function oid) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN lanname NOT IN ('sql', 'plpgsql') THEN format('It is written in %s', lanname)
        WHEN EXISTS (SELECT FROM pg_type WHERE oid = ANY (proargtypes) AND typtype = 'p')
        THEN 'Its arguments can be of many types'
        WHEN prorettype = 'record'::regtype AND coalesce(proargmodes <@ '{i, v}', true)
             OR 'record'::regtype = ANY (proallargtypes)
        THEN 'Its callers say which types it returns'
        WHEN lanname = 'sql' THEN NULL
        WHEN prosrc ~* '\mexecute\M' THEN 'It runs dynamic SQL'
        WHEN concat(prosrc, proconfig) ~* '\mdisable\s*:|plpgsql_check\.mode'
        THEN 'It turns plpgsql_check off'
        WHEN prorettype = 'trigger'::regtype AND prosrc ~* '\mreturn\s+(?!(new|old|null)\M)\w+\s*;'
        THEN 'It returns another row than NEW or OLD'
        WHEN prosrc ~* '\mfetch\M' AND prosrc ~* '\mrecord\M' THEN 'It may fetch into a record'
        ELSE (SELECT format('It fills record %s in several places, or uses it whole', min(m[1]))
              FROM regexp_matches(prosrc, '([^\s;]+)\s+record\s*[;:=]', 'gi') m
              WHERE regexp_count(prosrc, seqlocal_internal.widen_pattern(ARRAY[btrim(m[1], '"')])
                                         || '(?<!\.)', 1, 'i') > 2
              HAVING count(*) > 0)
    END || ', so it cannot be checked.'
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang WHERE p.oid = function
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_doubt IS 'why a function needs a review, if it does';

-- What overflowed may succeed once a column is wide.  That changes what an index
-- should hold only if one of the functions behind it has caught the error.
CREATE FUNCTION seqlocal_internal.widen_behind_handlers() RETURNS SETOF oid
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE calls (classid, caller, callee) AS MATERIALIZED (
        SELECT classid, objid, coalesce(oprcode, refobjid)
        FROM pg_depend
             LEFT JOIN pg_operator o ON refclassid = 'pg_operator'::regclass AND o.oid = refobjid
        WHERE refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass)
    ), reached (root, function) AS (
        SELECT callee, callee
        FROM calls JOIN pg_index ON classid = 'pg_class'::regclass AND indexrelid = caller
        UNION
        SELECT root, next
        FROM reached JOIN pg_proc p ON p.oid = function, lower(prosrc) AS source,
             LATERAL (SELECT callee FROM calls WHERE classid = 'pg_proc'::regclass AND caller = p.oid
                      UNION ALL
                      SELECT oid FROM pg_proc
                      WHERE oid >= 16384 AND CASE WHEN strpos(source, lower(proname)) > 0
                          THEN source ~* seqlocal_internal.widen_pattern(ARRAY[proname]) END
                     ) n (next)
    )
    SELECT function FROM reached
    WHERE root IN (SELECT root FROM reached JOIN pg_proc p ON p.oid = function
                   WHERE prosrc ~* '\mexception\M.*\mwhen\M')
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_behind_handlers IS
    'the functions that an index may call together with one that catches errors';

-- "relations" may change in any column, except that those among "tables" change
-- only in the corresponding "columns".  A function may use them if it is a
-- trigger that looks at such a column or a whole row, if it takes or returns
-- their rows, or if it names them or something else that has their rows.  If one
-- that names them has a cursor, any function that fetches may be reading that.
--
-- A function is listed for each table that it is a trigger of, and for each schema
-- in which a name in it may be found.
CREATE FUNCTION seqlocal_internal.widen_functions(
    relations oid[], tables oid[], columns oid[], row_types oid[], row_functions oid[],
    shared oid[])
RETURNS TABLE (function oid, owner oid, relation oid, old_table name, new_table name,
               is_readable boolean, doubt text, schema oid)
LANGUAGE sql STABLE AS $$
    WITH names (name, schema) AS MATERIALIZED (
        SELECT typname, typnamespace FROM pg_type WHERE oid = ANY (row_types)
        UNION ALL
        SELECT proname, pronamespace FROM pg_proc WHERE oid = ANY (row_functions)
    ), mentions (function, schema, pattern) AS (
        SELECT p.oid, schema, pattern
        FROM (SELECT seqlocal_internal.widen_pattern(array_agg(name)) FROM names) v (pattern),
             LATERAL (SELECT * FROM pg_proc WHERE oid >= 16384 AND prosrc ~* pattern OFFSET 0) p,
             LATERAL (SELECT * FROM names
                      WHERE strpos(lower(prosrc), lower(replace(name, '"', '""'))) > 0 OFFSET 0) n
        WHERE prolang NOT IN (SELECT oid FROM pg_language WHERE lanname IN ('c', 'internal'))
          AND seqlocal_internal.widen_may_mean(
              concat_ws(' ', prosrc, proconfig), pronamespace, name, schema, shared)
        UNION ALL
        SELECT oid, pronamespace, NULL FROM pg_proc WHERE oid = ANY (row_functions)
    ), with_cursors (function, schema, fetches) AS MATERIALIZED (
        SELECT oid, pronamespace, prosrc ~* '\mfetch\M' FROM pg_proc
        WHERE oid >= 16384 AND (prosrc ~* '\mrefcursor\M' OR 'refcursor'::regtype = ANY (
            coalesce(proallargtypes, proargtypes::oid[]) || prorettype))
    ), readers (function, schema, pattern) AS (
        TABLE mentions
        UNION ALL
        SELECT function, schema, '\m(fetch)\M' FROM with_cursors
        WHERE fetches AND EXISTS (SELECT FROM with_cursors JOIN mentions USING (function))
    ), changed (relation, pattern) AS (
        SELECT attrelid, seqlocal_internal.widen_pattern(array_agg(attname))
        FROM (SELECT * FROM unnest(tables, columns)
              UNION ALL
              SELECT *, NULL FROM (SELECT unnest(relations) EXCEPT SELECT unnest(tables)) v
             ) c (relation, part)
             JOIN pg_attribute ON attrelid = relation AND attnum = coalesce(part::integer, attnum)
        GROUP BY attrelid
    ), uses (function, schema, relation, old_table, new_table, pattern) AS (
        SELECT function, schema, coalesce(tgrelid, 0), tgoldtable, tgnewtable, pattern
        FROM readers JOIN pg_proc p ON p.oid = function
             LEFT JOIN pg_trigger ON tgfoid = function AND tgparentid = 0
        WHERE tgrelid IS NOT NULL OR prorettype <> 'trigger'::regtype
        UNION ALL
        SELECT tgfoid, (SELECT relnamespace FROM pg_class WHERE oid = relation), tgrelid,
               tgoldtable, tgnewtable, pattern
        FROM changed JOIN pg_trigger ON tgrelid = relation AND tgparentid = 0 AND NOT tgisinternal
             JOIN pg_proc p ON p.oid = tgfoid JOIN pg_language l ON l.oid = prolang
        WHERE CASE WHEN lanname IN ('c', 'internal')
                   THEN seqlocal_internal.printed_arguments(tgargs) ~* pattern
                   WHEN lanname = 'plpgsql'
                   THEN concat_ws(' ', prosrc, seqlocal_internal.printed_arguments(tgargs)) ~* pattern
                        OR num_nonnulls(tgoldtable, tgnewtable) > 0 OR prosrc ~* '\mexecute\M'
                        OR regexp_replace(prosrc, '\mreturn\s+(new|old|null)\M', '', 'gi')
                           ~* '\m(new|old)\M(?!\s*\.\s*[\w"])|\mreturn\M'
                   ELSE true END
    )
    SELECT DISTINCT ON (p.oid::regprocedure::text COLLATE "C", relation, old_table, new_table, schema)
           p.oid, proowner, relation, old_table, new_table, is_readable,
           coalesce(CASE WHEN p.oid IN (SELECT seqlocal_internal.widen_behind_handlers()) THEN
               'An index may hold what it gives after catching an overflow, and then needs a REINDEX.'
               END, seqlocal_internal.widen_doubt(p.oid), CASE WHEN NOT is_readable THEN
               coalesce('Line ' || (regexp_count(left(prosrc, nullif(
                            regexp_instr(prosrc, pattern, 1, 1, 0, 'i', 1), 0)), '\n') + 1)::text, 'It')
               || ' may use a column that changes.' END), schema
    FROM uses JOIN pg_proc p ON p.oid = function JOIN pg_language l ON l.oid = prolang,
         seqlocal_internal.widen_can_read(p.oid) AS is_readable
    WHERE prosqlbody IS NULL AND (lanname NOT IN ('c', 'internal') OR relation <> 0)
      AND pronamespace NOT IN ('seqlocal'::regnamespace, 'seqlocal_internal'::regnamespace)
      AND NOT pg_is_other_temp_schema(pronamespace)
    ORDER BY p.oid::regprocedure::text COLLATE "C", relation, old_table, new_table, schema, pattern
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_functions IS
    'the functions with a body in a string that may use these columns';

-- Printing a rule takes locks and time, so we first sift the stored trees.  These
-- have a string as the numbers of its bytes, and we look for those of "select".
CREATE FUNCTION seqlocal_internal.widen_quoting_rules(row_types oid[]) RETURNS SETOF oid
LANGUAGE sql STABLE AS $$
    SELECT w.oid
    FROM (SELECT oid FROM pg_rewrite
          WHERE oid >= 16384 AND ev_action::text COLLATE "C"
                ~ ':funccolnames \(| (115|83) (101|69) (108|76) (101|69) (99|67) (116|84) '
          OFFSET 0) w
    WHERE EXISTS (SELECT FROM regexp_matches(pg_get_ruledef(w.oid), '''(?:[^'']|'''')*''', 'g') m
                  WHERE m[1] ~* (SELECT seqlocal_internal.widen_pattern(array_agg(typname))
                                 FROM pg_type WHERE oid = ANY (row_types) AND typelem = 0))
    ORDER BY 1
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_quoting_rules IS
    'the rules that may have a query in a string, which names one of these types';

-- "part" is the column for a default, and zero for a trigger.
CREATE FUNCTION seqlocal_internal.widen_untied(sequence oid, shared oid[])
RETURNS TABLE (relation oid, part smallint, description text, function oid)
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE s AS MATERIALIZED (
        SELECT relname, relnamespace, seqlocal_internal.widen_pattern(ARRAY[relname]) AS pattern
        FROM pg_class WHERE oid = sequence
    ), narrow (type) AS (
        SELECT unnest('{smallint, integer}'::regtype[])::oid
        UNION SELECT oid FROM pg_type JOIN narrow ON typbasetype = type
    ), drawing (function) AS MATERIALIZED (
        SELECT p.oid
        FROM s, LATERAL (SELECT * FROM pg_proc WHERE oid >= 16384 AND prosrc ~* pattern OFFSET 0) p
        WHERE seqlocal_internal.widen_may_mean(prosrc, pronamespace, relname, relnamespace, shared)
        UNION
        SELECT objid FROM pg_depend
        WHERE refclassid = 'pg_class'::regclass AND refobjid = sequence
          AND classid = 'pg_proc'::regclass
    ), texts (relation, part, trigger, function, source) AS MATERIALIZED (
        SELECT adrelid, adnum, NULL::oid, 0::oid, seqlocal_internal.printed_default(adbin)
        FROM pg_attrdef
        WHERE (strpos(adbin::text, format(':funcid %s ', 'regclass(text)'::regprocedure::oid)) > 0
               OR oid IN (SELECT objid FROM pg_depend
                          WHERE refclassid = 'pg_proc'::regclass AND refobjid >= 16384
                            AND classid = 'pg_attrdef'::regclass))
          AND (SELECT attgenerated = '' FROM pg_attribute WHERE attrelid = adrelid AND attnum = adnum)
        UNION ALL
        SELECT tgrelid, 0::smallint, oid, tgfoid, seqlocal_internal.printed_arguments(tgargs)
        FROM pg_trigger t WHERE tgnargs > 0 AND tgparentid = 0
          AND NOT EXISTS (SELECT FROM pg_depend JOIN pg_sequence ON seqrelid = refobjid
                          WHERE classid = 'pg_trigger'::regclass AND objid = t.oid
                            AND refclassid = 'pg_class'::regclass)
    ), uses (relation, part, trigger, function) AS (
        SELECT relation, part, trigger, function
        FROM s, LATERAL (SELECT * FROM texts WHERE source ~* pattern OFFSET 0) t
        WHERE seqlocal_internal.widen_may_mean(
            source, (SELECT relnamespace FROM pg_class WHERE oid = relation), relname, relnamespace,
            shared)
        UNION
        SELECT tgrelid, 0::smallint, oid, function
        FROM drawing JOIN pg_trigger ON tgfoid = function AND tgparentid = 0
        UNION
        SELECT adrelid, adnum, NULL, function
        FROM drawing JOIN pg_depend ON refclassid = 'pg_proc'::regclass AND refobjid = function
             JOIN pg_attrdef d ON classid = 'pg_attrdef'::regclass AND d.oid = objid
    )
    SELECT relation, part,
           coalesce(pg_describe_object('pg_trigger'::regclass, trigger, 0),
                    pg_describe_object('pg_class'::regclass, relation, part)), function
    FROM uses JOIN pg_class c ON c.oid = relation
    WHERE relkind IN ('r', 'p', 'f') AND NOT pg_is_other_temp_schema(relnamespace)
      AND EXISTS (SELECT FROM pg_attribute
                  WHERE attrelid = relation AND attnum > 0 AND part IN (0, attnum)
                    AND atttypid IN (TABLE narrow))
    ORDER BY 3
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_untied IS
    'the defaults and triggers that may fill a narrow column from a sequence that they only name';
