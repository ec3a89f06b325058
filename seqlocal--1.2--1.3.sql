\echo Use "ALTER EXTENSION seqlocal UPDATE" to load this file. \quit

-- This must leave the catalog that the SQL files under src/ give a fresh install,
-- which t/operations/update.pl checks.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Ties tables of counters and triggers to their sequences, and puts counters
-- under the row security of their rows; see link.c
CREATE FUNCTION seqlocal_internal.adopt_tables() RETURNS void
AS 'MODULE_PATHNAME', 'seqlocal_adopt_tables' LANGUAGE C;
SELECT seqlocal_internal.adopt_tables();
DROP FUNCTION seqlocal_internal.adopt_tables;

-- gapless

CREATE FUNCTION seqlocal.restart_scope(sequence regclass, scope text) RETURNS void
AS 'MODULE_PATHNAME', 'seqlocal_restart_scope' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.restart_scope IS
    'remove the counter of a scope, which then goes on from its rows or starts over';

CREATE FUNCTION seqlocal.audit(sequence regclass)
RETURNS TABLE (scope text, first_number bigint, last_number bigint, row_count bigint,
               counter bigint, missing int8multirange, repeated int8multirange)
AS 'MODULE_PATHNAME', 'seqlocal_audit' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.audit IS
    'the numbers that are missing or repeated in each scope of a gapless sequence';

COMMENT ON FUNCTION seqlocal.number_rows IS
    'a BEFORE row trigger that takes a sequence, a column and the columns of a scope';

CREATE FUNCTION seqlocal.add_numbering(
    tbl regclass, col name, per name[] DEFAULT '{}', condition text DEFAULT NULL,
    at_commit boolean DEFAULT false, allow_delete boolean DEFAULT false,
    dry_run boolean DEFAULT false)
RETURNS TABLE (command text)
AS 'MODULE_PATHNAME', 'seqlocal_add_numbering' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.add_numbering IS 'set up numbers without gaps for a column';

CREATE FUNCTION seqlocal_internal.issue_number() RETURNS trigger
AS 'MODULE_PATHNAME', 'seqlocal_issue_number' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.issue_number IS
    'the trigger of add_numbering that gives a row its number';

CREATE FUNCTION seqlocal_internal.keep_number() RETURNS trigger
AS 'MODULE_PATHNAME', 'seqlocal_keep_number' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.keep_number IS
    'the trigger of add_numbering that keeps a number in its row';

CREATE FUNCTION seqlocal_internal.keep_number_unless_deleted() RETURNS trigger
AS 'MODULE_PATHNAME', 'seqlocal_keep_number_unless_deleted' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.keep_number_unless_deleted IS
    'the same with allow_delete';

CREATE FUNCTION seqlocal_internal.follow_command(tag text) RETURNS void
AS 'MODULE_PATHNAME', 'seqlocal_follow_command' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal_internal.follow_command IS
    'load the library, and at the end of a command see to what that has changed';

CREATE FUNCTION seqlocal_internal.load_if_needed(tag text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    -- Merely to plan a call of a function loads its library.
    IF tag <> 'CREATE TRIGGER' AND NOT EXISTS (
        SELECT FROM pg_depend
        WHERE refclassid = 'pg_proc'::regclass AND classid = 'pg_trigger'::regclass
          AND refobjid IN ('seqlocal.number_rows'::regproc,
                           'seqlocal_internal.issue_number'::regproc))
    THEN
        RETURN false;
    END IF;
    PERFORM seqlocal_internal.follow_command('');
    RETURN true;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.load_if_needed IS
    'load the library if a command may concern a trigger that numbers rows';

-- Numbering triggers work on a server that does not preload the library, since
-- they load it.  So must the commands that make one, or may change what one names.
-- This keeps the command's search_path, in which a sequence may be looked for.
CREATE FUNCTION seqlocal_internal.load_for_triggers() RETURNS event_trigger
LANGUAGE plpgsql AS $$
BEGIN
    IF pg_catalog.current_setting('seqlocal.preloaded', true) OPERATOR(pg_catalog.=) 'on' THEN
        RETURN;
    END IF;
    BEGIN
        IF NOT seqlocal_internal.load_if_needed(tg_tag) THEN
            RETURN;
        END IF;
    EXCEPTION WHEN undefined_file OR insufficient_privilege OR invalid_schema_name THEN
        -- Commands must go on working after the library's file has been deleted.
        RETURN;
    END;
    IF tg_event OPERATOR(pg_catalog.=) 'ddl_command_end' THEN
        PERFORM seqlocal_internal.follow_command(tg_tag);
    END IF;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.load_for_triggers IS
    'load the library, which keeps the triggers that number rows in order';

CREATE EVENT TRIGGER seqlocal_load_for_triggers ON ddl_command_start
    EXECUTE FUNCTION seqlocal_internal.load_for_triggers();
COMMENT ON EVENT TRIGGER seqlocal_load_for_triggers IS
    'load the library, which keeps the triggers that number rows in order';

CREATE EVENT TRIGGER seqlocal_follow_triggers ON ddl_command_end
    EXECUTE FUNCTION seqlocal_internal.load_for_triggers();
COMMENT ON EVENT TRIGGER seqlocal_follow_triggers IS
    'complete the command that has loaded the library';

-- widen

CREATE MATERIALIZED VIEW seqlocal_internal.narrowings AS
    SELECT NULL::regclass AS sequence, NULL::text AS signature, NULL::integer AS source_hash,
           NULL::text AS detail
    WHERE false;
COMMENT ON MATERIALIZED VIEW seqlocal_internal.narrowings IS
    'the functions that will fail for the large values of a sequence';

CREATE OR REPLACE FUNCTION seqlocal_internal.widen_column_properties(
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

CREATE OR REPLACE FUNCTION seqlocal_internal.widen_view(view regclass)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    c pg_class := (SELECT r FROM pg_class r WHERE oid = view);
    stored boolean := c.relkind = 'm';
    target text := CASE WHEN stored THEN 'MATERIALIZED VIEW ' ELSE 'VIEW ' END || view;
    options text := concat_ws(', ', seqlocal_internal.widen_options(c.reloptions),
        (SELECT seqlocal_internal.widen_options(reloptions, 'toast.')
         FROM pg_class WHERE oid = c.reltoastrelid));
BEGIN
    IF (SELECT typacl IS NOT NULL FROM pg_type WHERE oid = c.reltype) THEN
        PERFORM seqlocal_internal.widen_refuse('pg_class', view,
            'Its row type has privileges of its own.');
    END IF;
    RETURN QUERY VALUES
        (1, 'keeper', 'DROP ' || target),
        (5, 'creator', concat(
            'CREATE ', target,
            (SELECT ' USING ' || quote_ident(amname) FROM pg_am WHERE oid = c.relam),
            ' WITH (' || nullif(options, '') || ')',
            E' AS\n', rtrim(pg_get_viewdef(view), ';'),
            CASE WHEN stored THEN E'\n  WITH NO DATA' END)),
        (5, 'creator', format('ALTER %s OWNER TO %s', target, c.relowner::regrole));
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_tablespace(view, target);
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_privileges(
        'TABLE ' || view, 'r', c.relnamespace, c.relowner, c.relacl);
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        5, 'pg_class'::regclass, view, 0, target);
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        5, 'pg_type'::regclass, c.reltype, 0, 'TYPE ' || view);
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_column_properties(view, 0, stored);
    IF stored AND c.relreplident IN ('f', 'n') THEN
        RETURN NEXT (5, 'keeper'::text, format('ALTER TABLE %s REPLICA IDENTITY %s', view,
            CASE c.relreplident WHEN 'f' THEN 'FULL' ELSE 'NOTHING' END));
    END IF;

    -- REFRESH and ANALYZE switch to the owner by themselves.
    IF stored AND c.relispopulated THEN
        RETURN QUERY VALUES (8, 'keeper', 'REFRESH ' || target), (9, 'keeper', 'ANALYZE ' || view);
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION seqlocal_internal.widen_constraint(object oid, is_rebuilt boolean)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    c pg_constraint := (SELECT r FROM pg_constraint r WHERE oid = object);
    relation regclass := c.conrelid;
    definition text := pg_get_constraintdef(object);
    addition text := format('ADD CONSTRAINT %I %s', c.conname, definition);
    options text;
BEGIN
    IF c.conrelid = 0 THEN
        PERFORM seqlocal_internal.widen_refuse('pg_constraint', object, 'It belongs to a domain.');
    ELSIF NOT is_rebuilt AND c.conindid = 0 AND EXISTS (
        SELECT FROM pg_inherits WHERE relation IN (inhrelid, inhparent))
    THEN
        PERFORM seqlocal_internal.widen_refuse('pg_constraint', object,
            'It would have to be dropped from a table that has a parent or children.');
    ELSIF EXISTS (SELECT FROM pg_trigger WHERE tgconstraint = object AND tgenabled <> 'O') THEN
        PERFORM seqlocal_internal.widen_refuse('pg_constraint', object,
            'The triggers that enforce it are disabled, or fire in another mode.');
    END IF;

    IF NOT is_rebuilt AND c.conparentid = 0 THEN
        RETURN NEXT (1, 'keeper'::text,
                     format('ALTER TABLE %s DROP CONSTRAINT %I', relation, c.conname));
    END IF;

    RETURN QUERY SELECT * FROM seqlocal_internal.widen_row_security(object, 'NO FORCE');
    IF is_rebuilt AND c.contype = 'n' AND c.coninhcount = 0 AND NOT c.connoinherit THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_not_null(object);
    ELSIF is_rebuilt OR (c.conname, c.convalidated) = (
        SELECT conname, convalidated FROM pg_constraint WHERE oid = c.conparentid AND contype = 'f')
    THEN
        NULL;
    ELSIF c.contype = 'f' THEN
        RETURN NEXT (6, 'creator'::text, format('ALTER TABLE %s %s', relation, addition));
    ELSIF c.conindid = 0 THEN
        RETURN NEXT (5, 'owner'::text, format('ALTER TABLE %s %s', relation, addition));
    ELSE
        -- Of a key's definition, the server leaves out the index's options.
        options := (SELECT seqlocal_internal.widen_options(reloptions) FROM pg_class
                    WHERE oid = c.conindid AND c.contype <> 'x');
        RETURN NEXT (5, 'creator'::text, concat(
            'ALTER TABLE ONLY ', relation, ' ',
            regexp_replace(addition, '( DEFERRABLE( INITIALLY DEFERRED)?)?$', ''),
            ' WITH (' || options || ')',
            CASE WHEN c.condeferrable THEN ' DEFERRABLE' END,
            CASE WHEN c.condeferred THEN ' INITIALLY DEFERRED' END));
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_index_properties(c.conindid);
    END IF;
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_row_security(object, 'FORCE');

    -- A child's constraint comes back NOT VALID if its parent's is.
    IF c.convalidated AND c.coninhcount > 0 AND c.contype IN ('c', 'n') AND EXISTS (
        SELECT FROM pg_inherits JOIN pg_constraint p ON p.conrelid = inhparent
        WHERE inhrelid = relation AND p.contype = c.contype AND NOT p.convalidated
          AND (p.conname = c.conname OR c.contype = 'n'))
    THEN
        RETURN NEXT (7, 'owner'::text,
                     format('ALTER TABLE %s VALIDATE CONSTRAINT %I', relation, c.conname));
    END IF;
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        7, 'pg_constraint'::regclass, object, 0, format('CONSTRAINT %I ON %s', c.conname, relation));
END
$$;

CREATE FUNCTION seqlocal_internal.widen_pattern(names text[]) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT '(?:^|[^\w$])(' || string_agg(DISTINCT concat(
               regexp_replace(replace(name, '"', '""'), '[$()*+.?[\\^{|]', '\\\&', 'g'),
               CASE WHEN octet_length(name) >= 60 THEN '\w*' END), '|') || ')(?:[^\w$]|$)'
    FROM unnest(names) AS name
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_pattern IS
    'a regular expression that finds any of these names as a word';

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

CREATE FUNCTION seqlocal_internal.widen_can_read(function oid) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT NOT EXISTS (SELECT FROM pg_type WHERE oid = ANY (proargtypes) AND typtype = 'p')
       AND (lanname = 'sql' OR lanname = 'plpgsql' AND concat(proconfig) !~ '\mlock_timeout='
            AND EXISTS (SELECT FROM pg_extension WHERE extname = 'plpgsql_check'))
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang WHERE p.oid = function
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_can_read IS 'whether bodies.c can parse a function';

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

-- No command adds an argument to a function.  A new function would lose what
-- depends on this one, and privileges that we granted again would not be dumped.
CREATE FUNCTION seqlocal_internal.new_widen(
    sequence regclass, also text[] DEFAULT '{}', dry_run boolean DEFAULT false,
    reviewed regprocedure[] DEFAULT '{}')
RETURNS TABLE (command text)
AS 'MODULE_PATHNAME', 'seqlocal_widen_sequence' LANGUAGE C;
UPDATE pg_proc
SET (pronargs, pronargdefaults, proargtypes, proallargtypes, proargmodes, proargnames,
     proargdefaults, prosrc) = (
    SELECT pronargs, pronargdefaults, proargtypes, proallargtypes, proargmodes, proargnames,
           proargdefaults, prosrc
    FROM pg_proc WHERE oid = 'seqlocal_internal.new_widen'::regproc)
WHERE oid = 'seqlocal.widen(regclass, text[], boolean)'::regprocedure;
DROP FUNCTION seqlocal_internal.new_widen;

CREATE FUNCTION seqlocal_internal.widen_capture() RETURNS trigger
AS 'MODULE_PATHNAME', 'seqlocal_widen_capture' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.widen_capture IS
    'notes which blocks of a table change while it is being widened';

CREATE FUNCTION seqlocal_internal.widen_calls()
RETURNS TABLE (sequence regclass, pid integer, started timestamptz, phase text, relation regclass,
               blocks_done bigint, blocks_remaining bigint, lock_tries bigint)
AS 'MODULE_PATHNAME', 'seqlocal_widen_calls' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.widen_calls IS
    'the calls of widen_concurrently that are running in this database';

CREATE VIEW seqlocal.widen_progress AS
    SELECT sequence, pid, started,
           coalesce(phase, CASE WHEN pg_is_in_recovery() THEN 'on the primary'
                                ELSE 'interrupted' END) AS phase,
           relation, blocks_done, blocks_remaining, lock_tries
    FROM seqlocal_internal.widen_calls()
         FULL JOIN (SELECT DISTINCT seqrelid::regclass
                    FROM pg_depend f JOIN pg_depend s USING (classid, objid)
                         JOIN pg_sequence ON seqrelid = s.refobjid
                    WHERE f.refclassid = 'pg_proc'::regclass AND f.deptype = 'a'
                      AND f.refobjid = 'seqlocal_internal.widen_capture'::regproc
                      AND s.refclassid = 'pg_class'::regclass) AS unfinished (sequence)
             USING (sequence);
COMMENT ON VIEW seqlocal.widen_progress IS
    'the calls of widen_concurrently that are running, or were interrupted';

CREATE PROCEDURE seqlocal.widen_concurrently(
    sequence regclass, also text[] DEFAULT '{}', reviewed regprocedure[] DEFAULT '{}',
    max_stall interval DEFAULT '200 ms')
AS 'MODULE_PATHNAME', 'seqlocal_widen_concurrently' LANGUAGE C;
COMMENT ON PROCEDURE seqlocal.widen_concurrently IS
    'do what widen does, while the tables are read and written';

CREATE FUNCTION seqlocal.cancel_widen(sequence regclass) RETURNS boolean
AS 'MODULE_PATHNAME', 'seqlocal_cancel_widen' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.cancel_widen IS
    'remove what an interrupted widen_concurrently has left';

-- health, catch_up and following

CREATE OR REPLACE VIEW seqlocal.problems (problem, severity, meaning) AS VALUES
    ('behind_column', 'error', 'A column holds a value that the sequence has yet to issue.'),
    ('wrong_node', 'error', 'The sequence is not on this node''s ids.'),
    ('nodes_disagree', 'error', 'The nodes of a Citus cluster differ in the method, or share a node id.'),
    ('has_gaps', 'error', 'Numbers of a sequence that should have no gaps are missing.'),
    ('has_repeats', 'error', 'A number of a sequence without gaps is in more than one row.'),
    ('missing_counters', 'error', 'A sequence without gaps has lost its table of counters.'),
    ('missing_index', 'warning', 'Checking the numbers of a sequence without gaps takes a scan.'),
    ('unbound', 'warning', 'Nothing checks that the numbers of a sequence have no gaps.'),
    ('nearly_exhausted', 'warning', 'The sequence has used over 75% of its tightest range.'),
    ('narrow_sequence', 'warning', 'The sequence''s type is narrower than its bigint columns.'),
    ('narrow_column', 'warning', 'A column without a foreign key holds the ids, and is nearly full.'),
    ('narrow_function', 'warning', 'A function will fail for ids that only a bigint can hold.'),
    ('unfinished_widening', 'warning', 'A call of widen_concurrently has left its copies behind.'),
    ('needs_ordered', 'warning', 'Some code relies on what the sequence''s method does not give.'),
    ('not_dumped', 'warning', 'pg_dump omits the sequence''s method.'),
    ('cache_limits_blocks', 'info', 'The sequence''s CACHE is of no use to its method.'),
    ('not_checked', 'info', 'Something could not be read, or was not understood.');

DROP FUNCTION seqlocal_internal.check_order, seqlocal_internal.check_uses,
    seqlocal_internal.draws_in, seqlocal_internal.pieces_of, seqlocal_internal.numbers_rows,
    seqlocal_internal.sequences_in_text, seqlocal_internal.relations_named;
DROP TYPE seqlocal_internal.piece;

CREATE FUNCTION seqlocal_internal.sequences_in_text(source text, home oid)
RETURNS SETOF regclass
LANGUAGE plpgsql STABLE ROWS 1 AS $$
DECLARE
    identifier CONSTANT text := '(?:"((?:[^"]|"")+)"|((?:[\w$]|[^\x01-\x7f])+))';
BEGIN
    RETURN QUERY
    WITH names (qualifier, name) AS (
        SELECT DISTINCT coalesce(replace(m[1], '""', '"'), lower(m[2]))::name,
               coalesce(replace(m[3], '""', '"'), lower(m[4]))::name
        FROM regexp_matches(replace(source COLLATE "C", '''''', ''''),
                            format('(?:%1$s\.)?%1$s', identifier), 'g') m
    ), relations AS (
        SELECT c.* FROM names, LATERAL (
            SELECT oid, relkind FROM pg_class
            WHERE relname = name AND relnamespace = ANY (
                CASE WHEN qualifier IS NULL THEN ARRAY[home, to_regnamespace('public')::oid]
                     ELSE ARRAY(SELECT oid FROM pg_namespace WHERE nspname = qualifier) END)
            ORDER BY relnamespace <> home LIMIT 1) c
    )
    SELECT oid::regclass FROM relations WHERE relkind = 'S'
    UNION
    SELECT d.objid
    FROM relations t, LATERAL (SELECT classid, objid FROM pg_depend
                               WHERE refclassid = 'pg_class'::regclass AND refobjid = t.oid
                               OFFSET 0) d
    WHERE source ~* 'pg_get_serial_sequence' AND d.classid = 'pg_class'::regclass
      AND (SELECT relkind FROM pg_class WHERE oid = d.objid) = 'S';
END
$$;
COMMENT ON FUNCTION seqlocal_internal.sequences_in_text IS
    'the sequences that a piece of SQL may name';

CREATE FUNCTION seqlocal_internal.texts_of(schema regnamespace)
RETURNS TABLE (object text, home oid, relation oid, alter_command text, source text)
LANGUAGE sql AS $$
    WITH members AS MATERIALIZED (
        SELECT d.*, n.oid AS home
        FROM pg_namespace n,
             LATERAL (SELECT classid, objid FROM pg_depend
                      WHERE refclassid = 'pg_namespace'::regclass AND refobjid = n.oid
                      OFFSET 0) d
        WHERE n.oid = ANY (CASE WHEN schema IS NOT NULL THEN ARRAY[schema::oid] ELSE ARRAY(
            SELECT oid FROM pg_namespace
            WHERE nspname NOT IN ('pg_catalog', 'information_schema', 'seqlocal',
                                  'seqlocal_internal')) END)
    ), defaults AS MATERIALIZED (
        SELECT d.*, home
        FROM members, LATERAL (SELECT oid, adrelid, adnum, adbin FROM pg_attrdef
                               WHERE adrelid = objid OFFSET 0) d
        WHERE classid = 'pg_class'::regclass AND adbin::text COLLATE "C" !~ format(
            '^(\{FUNCEXPR [^{]*:funcformat 2 [^{]*)?\{FUNCEXPR :funcid %s [^{]*\{CONST [^{]*$',
            'nextval'::regproc::oid)
    ), rules AS (
        SELECT w.oid FROM members,
             LATERAL (SELECT oid FROM pg_rewrite WHERE ev_class = objid OFFSET 0) w
        WHERE classid = 'pg_class'::regclass
        UNION
        SELECT d.objid FROM members m,
             LATERAL (SELECT classid, objid FROM pg_depend
                      WHERE refclassid = m.classid AND refobjid = m.objid OFFSET 0) d
        WHERE (SELECT true FROM pg_sequence WHERE seqrelid = m.objid AND schema IS NOT NULL)
          AND d.classid = 'pg_rewrite'::regclass
    ), sieve (pattern) AS (
        SELECT format('(next|curr)val|last_value|:funcid (%s|%s|%s) ', 'nextval'::regproc::oid,
                      'currval'::regproc::oid, 'pg_sequence_last_value'::regproc::oid)
    ), calls (function, home, relation, arguments) AS (
        SELECT objid, home, NULL::oid, '' FROM members WHERE classid = 'pg_proc'::regclass
        UNION ALL
        SELECT tgfoid, home, objid, seqlocal_internal.printed_arguments(tgargs)
        FROM members, LATERAL (SELECT tgfoid, tgargs FROM pg_trigger
                               WHERE tgrelid = objid AND NOT tgisinternal AND tgparentid = 0
                                 AND tgtype & 7 = 7 OFFSET 0) t  -- BEFORE INSERT, for each row
        WHERE classid = 'pg_class'::regclass
        UNION ALL
        SELECT refobjid, home, adrelid, seqlocal_internal.printed_default(adbin)
        FROM defaults d, LATERAL (SELECT refclassid, refobjid FROM pg_depend
                                  WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid
                                  OFFSET 0) f
        WHERE refclassid = 'pg_proc'::regclass
    )
    SELECT 'function ' || function::regprocedure, home, relation, NULL::text,
           CASE WHEN prosqlbody IS NULL THEN prosrc
                ELSE seqlocal_internal.printed_definition('pg_proc', function) END
           || ' ' || arguments
    FROM calls, LATERAL (SELECT * FROM pg_proc WHERE oid = function OFFSET 0) p
    WHERE coalesce(prosqlbody::text, prosrc) COLLATE "C" ~* (TABLE sieve)
      AND pronamespace NOT IN ('seqlocal'::regnamespace, 'seqlocal_internal'::regnamespace)
    UNION ALL
    SELECT CASE rulename WHEN '_RETURN' THEN 'view '
                ELSE format('rule %I on ', rulename) END || ev_class::regclass,
           (SELECT relnamespace FROM pg_class WHERE oid = ev_class), NULL, NULL,
           seqlocal_internal.printed_definition('pg_rewrite', r.oid)
    FROM rules r, LATERAL (SELECT * FROM pg_rewrite WHERE oid = r.oid OFFSET 0) w
    WHERE ev_action::text COLLATE "C" ~ (TABLE sieve)
    UNION ALL
    SELECT format('the default of column %s.%I', adrelid::regclass, attname), home, adrelid,
           format('ALTER TABLE ONLY %s ALTER COLUMN %I', adrelid::regclass, attname),
           seqlocal_internal.printed_default(adbin)
    FROM defaults, LATERAL (SELECT attname FROM pg_attribute
                            WHERE attrelid = adrelid AND attnum = adnum OFFSET 0) a
    WHERE strpos(adbin::text, format(':funcid %s ', 'nextval'::regproc::oid)) > 0
    UNION ALL
    SELECT format('the default of domain %s', objid::regtype), home, objid,
           format('ALTER DOMAIN %s', objid::regtype),
           seqlocal_internal.printed_default(typdefaultbin)
    FROM members, LATERAL (SELECT typdefaultbin FROM pg_type WHERE oid = objid OFFSET 0) t
    WHERE classid = 'pg_type'::regclass AND typdefaultbin IS NOT NULL
$$;
COMMENT ON FUNCTION seqlocal_internal.texts_of IS
    'the functions, rules and defaults that may use the sequences of a schema, or of all';

CREATE FUNCTION seqlocal_internal.search_texts(schema regnamespace, with_order boolean)
RETURNS TABLE (sequence regclass, problem text, object text, detail text, cure text)
LANGUAGE sql AS $$
    WITH texts AS MATERIALIZED (
        SELECT * FROM seqlocal_internal.texts_of(schema)
    ), unusual AS MATERIALIZED (
        SELECT sequence, use, corrects
        FROM seqlocal_internal.sequences_of(schema),
             LATERAL (SELECT 'last_value' WHERE inexact_last_value
                      UNION ALL SELECT 'low bits' WHERE sparse_low_bits) AS u (use)
        WHERE with_order
    ), uses AS MATERIALIZED (
        SELECT object, use, sequence
        FROM texts, seqlocal_internal.order_uses(source),
             seqlocal_internal.sequences_in_text(excerpt, home) sequence
        WHERE EXISTS (TABLE unusual)
    )
    SELECT sequence, 'not_checked', object,
           CASE WHEN alter_command IS NOT NULL
                THEN format('Nothing ties %s to a sequence, which it looks up by name '
                            'at each call.', object)
                ELSE format('A text search suggests that %s draws from it for table %s. The '
                            'catalogs do not say for which column.', object, relation::regclass)
           END,
           CASE WHEN sequence IS NOT NULL AND alter_command IS NOT NULL
                 AND source ~ '^nextval\(\(''(?:[^'']|'''')*''::[\w ]+\)::regclass\)$'
                THEN format('%s SET DEFAULT nextval(%L::regclass);', alter_command, sequence)
           END
    FROM texts LEFT JOIN seqlocal_internal.sequences_in_text(source, home) sequence ON true
    WHERE CASE WHEN alter_command IS NOT NULL THEN source ~ '\mnextval\(\('
               ELSE relation IS NOT NULL AND sequence IS NOT NULL AND source ~* 'nextval' END
      AND NOT EXISTS (SELECT FROM seqlocal_internal.sequence_columns(sequence) c
                      WHERE c.relation = texts.relation AND link <> 'foreign key')
    UNION
    SELECT sequence, 'needs_ordered', object,
           format('A text search suggests that %s uses its %s.', object, use)
           || CASE WHEN corrects THEN ' The cure gives up what its method promises.' ELSE '' END,
           format('ALTER SEQUENCE %s SET ACCESS METHOD %I;', sequence,
                  (SELECT name FROM seqlocal.access_methods
                   WHERE seqlocal_internal.is_drop_in(name) ORDER BY handler LIMIT 1))
           || CASE WHEN corrects THEN format(' ALTER SEQUENCE %s INCREMENT 1;', sequence)
                   ELSE '' END
    FROM uses JOIN unusual USING (sequence, use)
    UNION
    SELECT NULL, 'not_checked', object, format('The text of %s could not be read.', object), NULL
    FROM texts WHERE source IS NULL AND EXISTS (TABLE unusual)
$$;
COMMENT ON FUNCTION seqlocal_internal.search_texts IS 'one try of findings_in_text';

CREATE OR REPLACE FUNCTION seqlocal_internal.findings_in_text(schema regnamespace, with_order boolean)
RETURNS TABLE (sequence regclass, problem text, object text, detail text, cure text)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_nestloop = on AS $$
BEGIN
    FOR try IN 1 .. 5 LOOP
        BEGIN
            RETURN QUERY SELECT * FROM seqlocal_internal.search_texts(schema, with_order);
            RETURN;
        EXCEPTION WHEN internal_error THEN
            IF try = 5 THEN
                RETURN QUERY SELECT NULL::regclass, 'not_checked', 'the text search',
                                    format('The text search failed: %s.', SQLERRM), NULL;
            END IF;
        END;
    END LOOP;
END
$$;

CREATE FUNCTION seqlocal_internal.routed_id(oid, "any") RETURNS boolean
AS 'MODULE_PATHNAME', 'seqlocal_routed_id' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.routed_id IS
    'tells a sequence of an id that a plan has stored';

CREATE OR REPLACE FUNCTION seqlocal.health(schema regnamespace DEFAULT NULL, scan boolean DEFAULT false)
RETURNS TABLE (sequence regclass, problem text, detail text, cure text)
LANGUAGE plpgsql AS $$
BEGIN
    IF scan IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'scan must not be null';
    END IF;

    RETURN QUERY
    WITH sequences AS MATERIALIZED (
        SELECT s.sequence, (SELECT relnamespace FROM pg_class WHERE oid = s.sequence) AS home
        FROM seqlocal_internal.sequences_of(schema) s
    ), checks AS MATERIALIZED (
        SELECT DISTINCT c.*, (SELECT relnamespace FROM pg_class WHERE oid = c.sequence) AS home
        FROM seqlocal_internal.check_sequences(schema, scan) c
    ), merged AS MATERIALIZED (
        SELECT home, lacks, count(DISTINCT c.sequence) AS count,
               string_agg(DISTINCT c.cure, ' ') AS cure
        FROM checks c JOIN (SELECT home, count(*) FROM sequences GROUP BY 1) n USING (home)
        WHERE lacks IS NOT NULL GROUP BY home, lacks, n.count
        HAVING count(DISTINCT c.sequence) > greatest(1, n.count / 2)
    ), texts AS MATERIALIZED (
        SELECT * FROM seqlocal_internal.findings_in_text(schema, true)
    ), findings AS (
        SELECT c.sequence, c.problem, c.detail, c.cure
        FROM checks c LEFT JOIN merged m USING (home, lacks) WHERE m.count IS NULL
        UNION ALL
        SELECT NULL, 'not_checked',
               format('Role %I %s of %s sequences in schema %s.', current_user, lacks,
                      count, home::regnamespace), m.cure
        FROM merged m
        UNION ALL
        SELECT t.sequence, t.problem, t.detail, t.cure FROM texts t
        UNION ALL
        SELECT DISTINCT n.sequence, 'narrow_function',
               format('Function %s was written for narrower ids. %s', signature, n.detail), NULL
        FROM seqlocal_internal.narrowings n JOIN sequences USING (sequence)
        WHERE EXISTS (SELECT FROM pg_proc
                      WHERE hashtext(prosrc) = source_hash AND oid::regprocedure::text = signature)
        UNION ALL
        SELECT w.sequence, 'unfinished_widening',
               'Its widening was interrupted. Resume that, or give it up with cancel_widen.',
               format('CALL seqlocal.widen_concurrently(%L);', w.sequence)
        FROM seqlocal.widen_progress w JOIN sequences USING (sequence) WHERE phase = 'interrupted'
        UNION ALL
        SELECT s.sequence, 'not_checked',
               'It feeds no known column. If the application fills one from it, name that.',
               format('ALTER SEQUENCE %s OWNED BY :column;', s.sequence)
        FROM (SELECT s.sequence FROM sequences s
              EXCEPT SELECT t.sequence FROM texts t WHERE t.problem = 'not_checked'
              EXCEPT SELECT c.sequence FROM checks c WHERE c.problem = 'unbound') s
        WHERE NOT EXISTS (SELECT FROM seqlocal_internal.sequence_columns(s.sequence))
          AND EXISTS (SELECT FROM pg_sequence WHERE seqrelid = s.sequence OFFSET 0)
    )
    SELECT * FROM findings f
    ORDER BY f.sequence::text COLLATE "C", f.problem COLLATE "C", f.detail COLLATE "C";
END
$$;

-- As in src/core/privileges.sql

GRANT EXECUTE ON FUNCTION
    seqlocal.add_numbering, seqlocal.audit, seqlocal.restart_scope,
    seqlocal_internal.issue_number, seqlocal_internal.keep_number,
    seqlocal_internal.keep_number_unless_deleted,
    seqlocal_internal.follow_command, seqlocal_internal.load_if_needed,
    seqlocal_internal.widen_pattern, seqlocal_internal.widen_may_mean,
    seqlocal_internal.widen_can_read, seqlocal_internal.widen_doubt,
    seqlocal_internal.widen_functions, seqlocal_internal.widen_untied,
    seqlocal_internal.widen_quoting_rules, seqlocal_internal.widen_replication,
    seqlocal_internal.widen_oid_columns, seqlocal_internal.widen_behind_handlers,
    seqlocal_internal.widen_access, seqlocal_internal.widen_constraint_states TO PUBLIC;
GRANT EXECUTE ON FUNCTION
    seqlocal_internal.sequences_in_text, seqlocal_internal.texts_of,
    seqlocal_internal.search_texts, seqlocal_internal.routed_id TO PUBLIC;
GRANT EXECUTE ON ROUTINE
    seqlocal.widen_concurrently, seqlocal.cancel_widen,
    seqlocal_internal.widen_capture, seqlocal_internal.widen_calls TO PUBLIC;
GRANT SELECT ON seqlocal_internal.narrowings, seqlocal.widen_progress TO PUBLIC;

ALTER FUNCTION seqlocal_internal.load_if_needed SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.sequences_in_text SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.texts_of SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.search_texts SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.findings_in_text SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.widen_column_properties SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.widen_view SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.widen_constraint SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.widen_pattern SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.widen_may_mean SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.widen_can_read SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.widen_doubt SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.widen_behind_handlers SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.widen_functions SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.widen_quoting_rules SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.widen_untied SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.widen_access SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.widen_oid_columns SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.widen_constraint_states SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.widen_replication SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal.health SET search_path = pg_catalog, pg_temp
    SET standard_conforming_strings = on SET quote_all_identifiers = off SET array_nulls = on
    SET transform_null_equals = off SET exit_on_error = off SET jit = off
    SET enable_hashjoin = on;
