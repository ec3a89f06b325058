-- Assembled by make from the SQL files under src/
\echo Use "ALTER EXTENSION seqlocal UPDATE" to load this file. \quit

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

-- What earlier versions kept beside the public names
--
-- get_stats stays where it is.  Dumps of version 1.0 may hold views on it.

DROP FUNCTION
    seqlocal.routed_currval(regclass),
    seqlocal.routed_lastval(),
    seqlocal.advance_all(regclass[], bigint[]),
    seqlocal.sequences_of(regnamespace),
    seqlocal.column_kind(regclass, name),
    seqlocal.may_read(regclass, name),
    seqlocal.has_index(regclass, name, boolean),
    seqlocal.column_obstacle(regclass, name, text),
    seqlocal.columns_to_read(regclass),
    seqlocal.read_furthest(regclass, name, bigint, bigint, bigint),
    seqlocal.furthest_value(regclass, name, bigint, bigint, bigint),
    seqlocal.snapshot_is_fixed(),
    seqlocal.relations_named(name, name, oid, "char"[]),
    seqlocal.sequences_in_text(text, oid),
    seqlocal.default_texts(),
    seqlocal.late_bound_defaults(regnamespace),
    seqlocal.catch_up_target(regclass),
    seqlocal.next_in_line(regclass),
    seqlocal.next_to_issue(regclass, name),
    seqlocal.needs_long_scan(regclass, name),
    seqlocal.reason_to_skip(regclass, regclass, name, regclass[], boolean),
    seqlocal.check_columns(regclass, name, boolean),
    seqlocal.widening_commands(regclass, name),
    seqlocal.percent_behind(numeric, numeric, numeric),
    seqlocal.ranges_of(regclass),
    seqlocal.check_range(regclass),
    seqlocal.switch_command(regclass, name),
    seqlocal.check_node(regclass),
    seqlocal.check_cache(regclass, name),
    seqlocal.check_dumped(regclass, name),
    seqlocal.check_sequence(regclass, name, boolean),
    seqlocal.printed_definition(regclass, oid),
    seqlocal.texts_to_search(),
    seqlocal.order_uses(text),
    seqlocal.check_texts(regclass[]),
    seqlocal.check_indirect();

ALTER FUNCTION seqlocal.sequence_columns(regclass)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.sequence_position(regclass)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.get_counters()
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.load_before_drop()
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.sequence_am_handler_in(cstring)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.sequence_am_handler_out(seqlocal.sequence_am_handler)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.routed_nextval(regclass)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.routed_setval(regclass, bigint)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.routed_setval(regclass, bigint, boolean)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.routed_identity2(regclass, internal)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.routed_identity4(regclass, internal)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.routed_identity8(regclass, internal)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.routed_argument(integer, anyelement)
    SET SCHEMA seqlocal_internal;

-- The gapless access method; see gapless.c

CREATE FUNCTION seqlocal.gapless_handler(internal) RETURNS seqlocal.sequence_am_handler
AS 'MODULE_PATHNAME', 'seqlocal_gapless_handler' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal.gapless_handler IS
    'handler of the gapless sequence access method';

-- An update does not take this from the control file.
COMMENT ON EXTENSION seqlocal IS
    'sequence access methods: ordered, seqlocal, snowflake and gapless';

-- Changing the access method of existing sequences; see alter.c

CREATE FUNCTION seqlocal.set_database_access_method(method name,
                                                    exclude regclass[] DEFAULT NULL)
RETURNS TABLE (sequence regclass, old_access_method name, new_access_method name)
AS 'MODULE_PATHNAME', 'seqlocal_set_database_access_method' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.set_database_access_method IS
    'switch every sequence in the database, and return those that changed';

-- Numbers within a scope; see scoped.c and number_rows.c

CREATE FUNCTION seqlocal.next_in(sequence regclass, scope text) RETURNS bigint
AS 'MODULE_PATHNAME', 'seqlocal_next_in' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.next_in IS 'the next number of a sequence within a scope';

CREATE FUNCTION seqlocal.advance(sequence regclass, value bigint, scope text) RETURNS bigint
AS 'MODULE_PATHNAME', 'seqlocal_advance_in' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.advance(regclass, bigint, text) IS
    'make the next number within a scope lie beyond a value';

CREATE FUNCTION seqlocal.number_rows() RETURNS trigger
AS 'MODULE_PATHNAME', 'seqlocal_number_rows' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.number_rows IS
    'a BEFORE INSERT row trigger that takes a sequence, a column and the columns of a scope';

CREATE FUNCTION seqlocal_internal.counters()
RETURNS TABLE (sequence regclass, scope text, last_value bigint)
AS 'MODULE_PATHNAME', 'seqlocal_counters' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.counters IS 'the rows of seqlocal.counters';

CREATE VIEW seqlocal.counters AS SELECT * FROM seqlocal_internal.counters();
COMMENT ON VIEW seqlocal.counters IS 'the last committed number in each scope';

-- What the SQL parts of the tools ask the library; see inspect.c

CREATE FUNCTION seqlocal_internal.sequences_of(schema regnamespace)
RETURNS TABLE (sequence regclass, inexact_last_value boolean, sparse_low_bits boolean,
               corrects boolean)
AS 'MODULE_PATHNAME', 'seqlocal_sequences_of' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.sequences_of IS
    'the sequences of a schema, or of all for null, with their methods'' traits';

CREATE FUNCTION seqlocal_internal.is_drop_in(method name) RETURNS boolean
AS 'MODULE_PATHNAME', 'seqlocal_is_drop_in' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal_internal.is_drop_in IS
    'whether a method''s traits are all those of a builtin sequence';

-- How much of its range each sequence has used; see range.c

CREATE FUNCTION seqlocal_internal.metrics()
RETURNS TABLE (sequence regclass, access_method name, values_left numeric,
               percent_used numeric, limited_by text)
AS 'MODULE_PATHNAME', 'seqlocal_metrics' LANGUAGE C SET quote_all_identifiers = off;
COMMENT ON FUNCTION seqlocal_internal.metrics IS 'the rows of seqlocal.metrics';

CREATE VIEW seqlocal.metrics AS SELECT * FROM seqlocal_internal.metrics();
COMMENT ON VIEW seqlocal.metrics IS
    'how far each sequence is from the tightest of its limits';

-- The SQL text in a database, and the sequences that it names.  The catalogs
-- record no dependency on what a function's body or a string mentions.

-- Without a qualifier, the name depends on a search_path that is not known
-- here.  The schema of the object that uses it is the best guess, and failing
-- that, any schema that is being checked.
CREATE FUNCTION seqlocal_internal.relations_named(qualifier name, name name, home oid,
                                                  schema oid, kinds "char"[])
RETURNS SETOF regclass
LANGUAGE plpgsql STABLE ROWS 1 AS $$
BEGIN
    IF qualifier IS NOT NULL THEN
        home := (SELECT oid FROM pg_namespace WHERE nspname = qualifier);
    END IF;
    RETURN QUERY SELECT oid::regclass FROM pg_class
                 WHERE relname = name AND relnamespace = home AND relkind = ANY (kinds);
    IF FOUND OR qualifier IS NOT NULL THEN
        RETURN;
    ELSIF schema IS NULL THEN
        RETURN QUERY SELECT oid::regclass FROM pg_class
                     WHERE relname = name AND relkind = ANY (kinds);
    ELSE
        RETURN QUERY SELECT oid::regclass FROM pg_class
                     WHERE relname = name AND relnamespace = schema AND relkind = ANY (kinds);
    END IF;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.relations_named IS
    'the relations of some kinds that a name may mean';

-- Tries every identifier, and every string as it stands.  A text that calls
-- pg_get_serial_sequence names the sequence by its table.
CREATE FUNCTION seqlocal_internal.sequences_in_text(source text, home oid, schema oid)
RETURNS SETOF regclass
LANGUAGE plpgsql STABLE ROWS 1 AS $$
DECLARE
    identifier CONSTANT text := '(?:"((?:[^"]|"")+)"|((?:[\w$]|[^\x01-\x7f])+))';
BEGIN
    RETURN QUERY
    WITH names (qualifier, name) AS (
        SELECT coalesce(replace(m[1], '""', '"'), lower(m[2]))::name,
               coalesce(replace(m[3], '""', '"'), lower(m[4]))::name
        FROM regexp_matches(replace(source COLLATE "C", '''''', ''''),
                            format('(?:%1$s\.)?%1$s', identifier), 'g') m
        UNION
        SELECT NULL, m[1]::name
        FROM regexp_matches(source, '(?<== ?)''([^'']+)''', 'g') m
    )
    SELECT s FROM names, seqlocal_internal.relations_named(qualifier, name, home, schema, '{S}') s
    UNION
    SELECT d.objid
    FROM names, seqlocal_internal.relations_named(qualifier, name, home, schema, '{r, p}') t,
         LATERAL (SELECT classid, objid FROM pg_depend
                  WHERE refclassid = 'pg_class'::regclass AND refobjid = t OFFSET 0) d
    WHERE source ~* 'pg_get_serial_sequence' AND d.classid = 'pg_class'::regclass
      AND (SELECT relkind FROM pg_class WHERE oid = d.objid) = 'S';
END
$$;
COMMENT ON FUNCTION seqlocal_internal.sequences_in_text IS
    'the sequences that a piece of SQL may name';

-- Printing a view or a BEGIN ATOMIC body locks the tables that it reads, one
-- after another.  Waiting for one while holding others could deadlock an
-- application, so this gives up at once, and returns null.  Raising SL000 rolls
-- the block back, which releases the locks.
CREATE FUNCTION seqlocal_internal.printed_definition(catalog regclass, object oid)
RETURNS text
LANGUAGE plpgsql SET lock_timeout = '1ms' AS $$
DECLARE
    source text;
BEGIN
    source := coalesce(CASE WHEN catalog = 'pg_proc'::regclass
                            THEN pg_get_function_sqlbody(object)
                            ELSE pg_get_ruledef(object)
                       END, '');
    RAISE SQLSTATE 'SL000';
EXCEPTION WHEN OTHERS THEN
    RETURN source;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.printed_definition IS
    'the text of a rule or function body, keeping no lock';

-- Given no table, pg_get_expr takes no lock.  It fails if something that the
-- expression mentions has just been dropped, and then so has the expression.
CREATE FUNCTION seqlocal_internal.printed_default(tree pg_node_tree) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    RETURN pg_get_expr(tree, 0);
EXCEPTION WHEN internal_error THEN
    RETURN '';
END
$$;
COMMENT ON FUNCTION seqlocal_internal.printed_default IS 'the text of a default';

-- pg_get_triggerdef would lock the table.  Each argument ends with a zero byte.
CREATE FUNCTION seqlocal_internal.printed_arguments(arguments bytea) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    length CONSTANT integer := position('\x00' IN arguments) - 1;
BEGIN
    IF length < 0 THEN
        RETURN '';
    END IF;
    RETURN format('%L %s', convert_from(substr(arguments, 1, length), getdatabaseencoding()),
                  seqlocal_internal.printed_arguments(substr(arguments, length + 2)));
END
$$;
COMMENT ON FUNCTION seqlocal_internal.printed_arguments IS 'a trigger''s arguments';

CREATE FUNCTION seqlocal_internal.numbers_rows(trigger oid) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM pg_trigger t, pg_depend d
                   WHERE t.oid = trigger AND tgfoid = 'seqlocal.number_rows'::regproc
                     AND classid = 'pg_trigger'::regclass AND objid = trigger
                     AND (SELECT relkind FROM pg_class WHERE oid = refobjid) = 'S')
$$;
COMMENT ON FUNCTION seqlocal_internal.numbers_rows IS
    'whether a trigger calls number_rows, and is tied to its sequence';

CREATE TYPE seqlocal_internal.piece AS (
    kind text,          -- function, rule, default or trigger
    object text,        -- for messages
    home oid,           -- the schema in which its names are looked up
    is_local boolean,   -- is it in a schema that is being checked, or used there?
    relation oid,       -- for a column's default
    attnum smallint,
    alter_command text, -- for any default
    source text         -- null if it could not be read
);
COMMENT ON TYPE seqlocal_internal.piece IS 'a piece of SQL that may use a sequence';

-- The time that one schema takes must not depend on how many others there are.
-- So this starts from the schema's objects and those that depend on its
-- sequences, and goes by index.  Only the functions of other schemas are sifted,
-- for the schema's name.  A function that a trigger or default calls has that
-- table's schema as a home too.
--
-- Stored expressions are sifted before they are printed, so that only those that
-- may use a sequence cost time or need locks.
CREATE FUNCTION seqlocal_internal.pieces_of(schema regnamespace)
RETURNS SETOF seqlocal_internal.piece
LANGUAGE plpgsql AS $$
DECLARE
    calls CONSTANT text := format(':funcid (%s|%s|%s) ', 'nextval'::regproc::oid,
                                  'currval'::regproc::oid,
                                  'pg_sequence_last_value'::regproc::oid);
    strings CONSTANT text := ':consttype (19|25|1043) ';
    plain CONSTANT text := format('^(\{FUNCEXPR [^{]*:funcformat 2 [^{]*)?'
                                  '\{FUNCEXPR :funcid %s [^{]*\{CONST [^{]*$',
                                  'nextval'::regproc::oid);
    schemas CONSTANT oid[] := CASE WHEN schema IS NOT NULL THEN ARRAY[schema::oid] ELSE ARRAY(
        SELECT oid FROM pg_namespace
        WHERE nspname NOT IN ('pg_catalog', 'information_schema', 'seqlocal',
                              'seqlocal_internal')) END;
    qualifier CONSTANT text := (SELECT nspname FROM pg_namespace WHERE oid = schema);
BEGIN
    RETURN QUERY
    WITH members AS MATERIALIZED (
        SELECT d.*, home
        FROM unnest(schemas) home,
             LATERAL (SELECT classid, objid FROM pg_depend
                      WHERE refclassid = 'pg_namespace'::regclass AND refobjid = home
                      OFFSET 0) d
    ), relations AS MATERIALIZED (
        SELECT objid AS oid, home FROM members WHERE classid = 'pg_class'::regclass
    ), dependents AS MATERIALIZED (
        SELECT d.* FROM seqlocal_internal.sequences_of(schema) s,
             LATERAL (SELECT classid, objid FROM pg_depend
                      WHERE refclassid = 'pg_class'::regclass AND refobjid = s.sequence
                      OFFSET 0) d
        WHERE schema IS NOT NULL
    ), defaults AS MATERIALIZED (
        SELECT d.*, home
        FROM relations r, LATERAL (SELECT oid, adrelid, adnum, adbin FROM pg_attrdef
                                   WHERE adrelid = r.oid OFFSET 0) d
        WHERE adbin::text COLLATE "C" !~ plain
    ), triggers AS MATERIALIZED (
        SELECT t.*, home
        FROM relations r, LATERAL (SELECT oid, tgrelid, tgname, tgfoid, tgargs FROM pg_trigger
                                   WHERE tgrelid = r.oid AND NOT tgisinternal
                                     AND tgparentid = 0 OFFSET 0) t
    ), functions (oid, home, is_local) AS (
        SELECT objid, home, true FROM members WHERE classid = 'pg_proc'::regclass
        UNION SELECT tgfoid, home, true FROM triggers
        UNION SELECT refobjid, home, true
        FROM defaults d, LATERAL (SELECT refclassid, refobjid FROM pg_depend
                                  WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid
                                  OFFSET 0) f
        WHERE refclassid = 'pg_proc'::regclass
        UNION SELECT objid, NULL, false FROM dependents WHERE classid = 'pg_proc'::regclass
        UNION SELECT oid, NULL, false FROM pg_proc
        WHERE qualifier IS NOT NULL AND oid >= 16384 AND pronamespace <> schema
          AND strpos(lower(prosrc COLLATE "C"), lower(qualifier COLLATE "C")) > 0
    ), rules (oid) AS (
        SELECT w.oid FROM relations r,
             LATERAL (SELECT oid FROM pg_rewrite WHERE ev_class = r.oid OFFSET 0) w
        UNION SELECT objid FROM dependents WHERE classid = 'pg_rewrite'::regclass
    )
    SELECT 'function', 'function ' || f.oid::regprocedure, coalesce(home, pronamespace),
           is_local, NULL::oid, NULL::smallint, NULL::text,
           CASE WHEN prosqlbody IS NULL THEN prosrc
                ELSE seqlocal_internal.printed_definition('pg_proc', f.oid) END
    FROM functions f, LATERAL (SELECT * FROM pg_proc WHERE oid = f.oid OFFSET 0) p
    WHERE prolang NOT IN (SELECT oid FROM pg_language WHERE lanname IN ('c', 'internal'))
      AND pronamespace NOT IN ('seqlocal'::regnamespace, 'seqlocal_internal'::regnamespace)
      AND coalesce(prosqlbody::text COLLATE "C" ~ ('last_value|' || calls), true)
    UNION ALL
    SELECT 'rule', CASE rulename WHEN '_RETURN' THEN 'view '
                        ELSE format('rule %I on ', rulename) END || ev_class::regclass,
           (SELECT relnamespace FROM pg_class WHERE oid = ev_class), true, NULL, NULL, NULL,
           seqlocal_internal.printed_definition('pg_rewrite', r.oid)
    FROM rules r, LATERAL (SELECT * FROM pg_rewrite WHERE oid = r.oid OFFSET 0) w
    WHERE ev_action::text COLLATE "C" ~ ('last_value|' || calls)
    UNION ALL
    SELECT 'default', format('the default of column %s.%I', adrelid::regclass, attname), home,
           true, adrelid, adnum,
           format('ALTER TABLE ONLY %s ALTER COLUMN %I', adrelid::regclass, attname),
           seqlocal_internal.printed_default(adbin)
    FROM defaults, LATERAL (SELECT attname, attgenerated FROM pg_attribute
                            WHERE attrelid = adrelid AND attnum = adnum OFFSET 0) a
    WHERE attgenerated = '' AND adbin::text COLLATE "C" ~ (strings || '|' || calls)
    UNION ALL
    SELECT 'default', format('the default of domain %s', objid::regtype), home, true, NULL, NULL,
           format('ALTER DOMAIN %s', objid::regtype),
           seqlocal_internal.printed_default(typdefaultbin)
    FROM members, LATERAL (SELECT typdefaultbin FROM pg_type WHERE oid = objid OFFSET 0) t
    WHERE classid = 'pg_type'::regclass AND typdefaultbin IS NOT NULL
    UNION ALL
    SELECT 'trigger', format('trigger %I on %s', tgname, tgrelid::regclass), home, true,
           NULL, NULL, NULL, seqlocal_internal.printed_arguments(tgargs)
    FROM triggers WHERE tgargs <> '' AND NOT seqlocal_internal.numbers_rows(oid);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.pieces_of IS
    'the pieces of SQL that may use the sequences of a schema, or of all';

-- Uses of a sequence whose values may go to a column that the catalogs do not
-- tie to it.  The tools cannot follow those, so they say so.

-- The parts of a piece of SQL that may name a sequence to draw from: each call
-- of nextval, and each string that is nothing but a name, which may be handed to
-- a function that calls it.  Strings that go to the other sequence functions do
-- not count.  Nor does a regclass in a default, for which the catalogs have a
-- dependency.
CREATE FUNCTION seqlocal_internal.draws_in(kind text, source text)
RETURNS TABLE (excerpt text, is_call boolean)
LANGUAGE plpgsql IMMUTABLE ROWS 1 AS $$
DECLARE
    arguments CONSTANT text := '\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)';
    string CONSTANT text := '''(?:[^'']|'''')*''';
BEGIN
    IF kind = 'default' THEN
        source := regexp_replace(source, '(nextval\()?' || string || '::regclass', '', 'g');
    END IF;
    IF source ~* 'nextval' THEN
        RETURN QUERY SELECT m[1], true
                     FROM regexp_matches(source, '\mnextval' || arguments, 'gi') m;
        RETURN QUERY SELECT m[1], false
                     FROM regexp_matches(source, '\mpg_get_serial_sequence' || arguments, 'gi') m;
    END IF;
    IF kind <> 'rule' AND strpos(source, '''') > 0 THEN
        RETURN QUERY
        SELECT m[1], false
        FROM regexp_matches(
            regexp_replace(source, '\m(nextval|currval|setval|pg_sequence_last_value|advance|'
                                   'high_water_mark)\s*\([\s(]*' || string, '', 'gi'),
            string, 'g') m
        WHERE m[1] COLLATE "C" ~ '^''(?:(?:"(?:[^"]|"")+"|[^\s''".%(),]+)\.?){1,2}''$';
    END IF;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.draws_in IS
    'where a piece of SQL may name a sequence to draw from';

-- A default that names its sequence in a string is understood if OWNED BY ties
-- the two.  There is a cure only for one that is nothing but the call, as
-- editing the text of any other could hit a part of a quoted name.
CREATE FUNCTION seqlocal_internal.check_uses(schema regnamespace,
                                             pieces seqlocal_internal.piece[])
RETURNS TABLE (sequence regclass, problem text, object text, detail text, cure text)
LANGUAGE sql AS $$
    WITH sequences AS MATERIALIZED (
        SELECT sequence FROM seqlocal_internal.sequences_of(schema)
    ), draws AS MATERIALIZED (
        SELECT p.*, is_call, sequence,
               count(sequence) OVER (PARTITION BY object) AS candidates
        FROM unnest(pieces) p CROSS JOIN seqlocal_internal.draws_in(kind, source)
             LEFT JOIN seqlocal_internal.sequences_in_text(excerpt, home, schema) sequence
                 ON true
    )
    SELECT sequence, 'not_checked', object,
           CASE WHEN kind = 'default' AND is_call
                THEN format('Nothing ties %s to a sequence, which it looks up by name '
                            'at each call.', object)
                WHEN sequence IS NULL
                THEN format('A text search suggests that %s draws from a sequence, '
                            'but not from which.', object)
                ELSE format('A text search suggests that %s draws from it. The catalogs '
                            'do not say where those values go.', object) END,
           CASE WHEN kind = 'default' AND candidates = 1
                 AND source ~ '^nextval\(\(''(?:[^'']|'''')*''::[\w ]+\)::regclass\)$'
                THEN format('%s SET DEFAULT nextval(%L::regclass);', alter_command, sequence)
           END
    FROM draws d
    WHERE CASE WHEN sequence IS NULL THEN is_call AND is_local AND candidates = 0
               ELSE kind = 'default' OR sequence IN (TABLE sequences) END
      AND NOT (kind = 'default' AND sequence IS NOT NULL
               AND EXISTS (SELECT FROM seqlocal_internal.sequence_columns(sequence) f
                           WHERE f.relation = d.relation AND f.attnum = d.attnum))
    UNION
    SELECT sequence, 'not_checked', object,
           format('The definition of %s mentions it. The catalogs do not say where its '
                  'values go.', object), NULL
    FROM sequences,
         LATERAL (SELECT pg_describe_object(classid, objid, 0) FROM pg_depend
                  WHERE refclassid = 'pg_class'::regclass AND refobjid = sequence
                    AND classid = ANY ('{pg_constraint, pg_policy, pg_trigger}'::regclass[])
                    AND NOT (classid = 'pg_trigger'::regclass
                             AND seqlocal_internal.numbers_rows(objid))
                  OFFSET 0) AS d (object)
    WHERE object IS NOT NULL
    UNION
    SELECT NULL, 'not_checked', object, format('The text of %s could not be read.', object), NULL
    FROM unnest(pieces) WHERE source IS NULL
$$;
COMMENT ON FUNCTION seqlocal_internal.check_uses IS
    'the uses of sequences that the tools cannot follow';

-- Code that needs more order than a sequence's method gives

-- Low bits are taken by %, &, mod() or a cast to bit, from the call itself or
-- from a variable that it was assigned to.  A % elsewhere in the text does not
-- count, or every bulk load that commits each thousandth row would.  last_value
-- followed by a parenthesis is the window function.  The excerpt is the part of
-- the text that should name the sequence.
CREATE FUNCTION seqlocal_internal.order_uses(source text)
RETURNS TABLE (use text, excerpt text)
LANGUAGE plpgsql IMMUTABLE ROWS 1 AS $$
DECLARE
    call CONSTANT text := '(?:pg_catalog\.)?\m(?:next|curr)val\s*'
                          '\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)';
    casts CONSTANT text := '(?:[\s)]|::\s*\w+)*';
    masked CONSTANT text := '\mmod[\s(]+%1$s|%1$s' || casts || '(?:[%%&]|::\s*bit\M)';
BEGIN
    IF source ~* '\mlast_value\M(?!\s*\()|\mpg_sequence_last_value\M' THEN
        RETURN QUERY SELECT 'last_value', regexp_replace(source, call, '', 'gi');
    END IF;

    IF source ~* '(next|curr)val' AND source ~* '[%&]|\m(mod|bit)\M' THEN
        RETURN QUERY
        SELECT 'low bits', m[1]
        FROM regexp_matches(source, format(masked, call), 'gi') m
        UNION
        SELECT 'low bits', m[1]
        FROM unnest(ARRAY['\m(\w+)(?:\s+(?:bigint|int\w*|numeric))?\s*:?=[\s(]*' || call,
                          call || casts || 'into\s+(\w+)']) assignment,
             regexp_matches(source, '(' || assignment || ')', 'gi') m
        WHERE source ~* format(masked, '\m' || m[2] || '\M');
    END IF;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.order_uses IS
    'where a piece of SQL uses a sequence''s last_value or low bits';

-- A function that names no sequence may be handed any.  A method that corrects
-- the increment leaves the low bits sparse when it goes, so that goes too.
CREATE FUNCTION seqlocal_internal.check_order(schema regnamespace,
                                              pieces seqlocal_internal.piece[])
RETURNS TABLE (sequence regclass, problem text, object text, detail text, cure text)
LANGUAGE sql AS $$
    WITH unusual AS MATERIALIZED (
        SELECT sequence, use, corrects
        FROM seqlocal_internal.sequences_of(schema),
             LATERAL (SELECT 'last_value' WHERE inexact_last_value
                      UNION ALL SELECT 'low bits' WHERE sparse_low_bits) AS u (use)
    ), uses AS MATERIALIZED (
        SELECT DISTINCT object, kind = 'function' AND is_local AS takes_any, use, sequence
        FROM unnest(pieces) CROSS JOIN seqlocal_internal.order_uses(source)
             LEFT JOIN seqlocal_internal.sequences_in_text(excerpt, home, schema) sequence
                 ON true
        WHERE EXISTS (TABLE unusual)
    )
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
    SELECT NULL, 'not_checked', object,
           format('A text search suggests that %s uses the %s of a sequence, '
                  'but not of which.', object, use), NULL
    FROM uses WHERE sequence IS NULL AND takes_any AND use IN (SELECT use FROM unusual)
$$;
COMMENT ON FUNCTION seqlocal_internal.check_order IS 'health''s check for needs_ordered';

-- What a text search finds.  Something that is dropped in mid-search can make
-- the server's functions fail, so the search gets a few tries.
CREATE FUNCTION seqlocal_internal.findings_in_text(schema regnamespace, with_order boolean)
RETURNS TABLE (sequence regclass, problem text, object text, detail text, cure text)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_nestloop = on AS $$
DECLARE
    pieces seqlocal_internal.piece[];
BEGIN
    FOR try IN 1 .. 5 LOOP
        BEGIN
            pieces := ARRAY(SELECT p FROM seqlocal_internal.pieces_of(schema) p);
            EXIT;
        EXCEPTION WHEN internal_error THEN
            IF try = 5 THEN
                RETURN QUERY SELECT NULL::regclass, 'not_checked', 'the text search',
                                    format('The text search failed: %s.', SQLERRM), NULL;
            END IF;
        END;
    END LOOP;

    RETURN QUERY SELECT * FROM seqlocal_internal.check_uses(schema, pieces);
    IF with_order THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.check_order(schema, pieces);
    END IF;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.findings_in_text IS
    'the findings of health, or of catch_up, that take a text search';

-- Advancing sequences past the columns that they feed; see catch_up.c

CREATE FUNCTION seqlocal_internal.catch_up_sequences(schema regnamespace, dry_run boolean)
RETURNS TABLE (sequence regclass, old_value bigint, new_value bigint)
AS 'MODULE_PATHNAME', 'seqlocal_catch_up_sequences' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.catch_up_sequences IS
    'catch_up, less the warnings that take a text search';

CREATE FUNCTION seqlocal_internal.catch_up(schema regnamespace, dry_run boolean)
RETURNS TABLE (sequence regclass, old_value bigint, new_value bigint)
LANGUAGE plpgsql AS $$
DECLARE
    unknown record;
BEGIN
    IF dry_run IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'dry_run must not be null';
    ELSIF NOT dry_run AND current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING
            MESSAGE = 'cannot execute catch_up() in a read-only transaction';
    END IF;

    FOR unknown IN
        SELECT * FROM seqlocal_internal.findings_in_text(schema, false) f
        ORDER BY f.object COLLATE "C", f.sequence
    LOOP
        RAISE WARNING 'passing over %', unknown.object USING
            DETAIL = unknown.detail,
            HINT = coalesce(unknown.cure, 'Use seqlocal.advance if it needs that.');
    END LOOP;

    RETURN QUERY SELECT * FROM seqlocal_internal.catch_up_sequences(schema, dry_run);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.catch_up IS
    'catch_up for a schema, or for all if that is null';

CREATE FUNCTION seqlocal.catch_up(schema regnamespace, dry_run boolean)
RETURNS TABLE (sequence regclass, old_value bigint, new_value bigint)
LANGUAGE plpgsql AS $$
BEGIN
    IF schema IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'schema must not be null';
    END IF;
    RETURN QUERY SELECT * FROM seqlocal_internal.catch_up(schema, dry_run);
END
$$;
COMMENT ON FUNCTION seqlocal.catch_up(regnamespace, boolean) IS
    'catch_up, or with dry_run only its result';

CREATE OR REPLACE FUNCTION seqlocal.catch_up(schema regnamespace)
RETURNS TABLE (sequence regclass, old_value bigint, new_value bigint)
LANGUAGE plpgsql AS $$
BEGIN
    IF schema IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'schema must not be null';
    END IF;
    RETURN QUERY SELECT * FROM seqlocal_internal.catch_up(schema, false);
END
$$;
COMMENT ON FUNCTION seqlocal.catch_up(regnamespace) IS
    'advance every sequence in a schema past the columns that it feeds';

CREATE FUNCTION seqlocal.catch_up_all(dry_run boolean DEFAULT false)
RETURNS TABLE (sequence regclass, old_value bigint, new_value bigint)
LANGUAGE sql AS 'SELECT * FROM seqlocal_internal.catch_up(NULL, dry_run)';
COMMENT ON FUNCTION seqlocal.catch_up_all IS 'catch_up for every schema';

-- What is wrong with sequences.  Each check returns a row for each problem that
-- it finds; see health.c, uses.sql and order_uses.sql.

CREATE VIEW seqlocal.problems (problem, severity, meaning) AS VALUES
    ('behind_column', 'error', 'A column holds a value that the sequence has yet to issue.'),
    ('wrong_node', 'error', 'The sequence is not on this node''s ids.'),
    ('has_gaps', 'error', 'Numbers of a sequence that should have no gaps are missing.'),
    ('nearly_exhausted', 'warning', 'The sequence has used over 75% of its tightest range.'),
    ('needs_ordered', 'warning', 'Some code relies on what the sequence''s method does not give.'),
    ('not_dumped', 'warning', 'pg_dump omits the sequence''s method.'),
    ('cache_limits_blocks', 'info', 'The sequence''s CACHE is of no use to its method.'),
    ('not_checked', 'info', 'Something could not be read, or was not understood.');
COMMENT ON VIEW seqlocal.problems IS 'the problems that seqlocal.health reports';

CREATE FUNCTION seqlocal_internal.check_sequences(schema regnamespace, scan boolean)
RETURNS TABLE (sequence regclass, problem text, detail text, cure text, lacks text)
AS 'MODULE_PATHNAME', 'seqlocal_check_sequences' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.check_sequences IS
    'the checks of health that look at one sequence and its columns';

-- Where a role lacks the same privilege for most of a schema's sequences, one
-- row stands for them all.  The cure for a sequence that feeds nothing leaves
-- the column to a psql variable, since only the user knows it.
CREATE OR REPLACE FUNCTION seqlocal.health(schema regnamespace DEFAULT NULL,
                                           scan boolean DEFAULT false)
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
        SELECT s.sequence, 'not_checked',
               'It feeds no known column. If the application fills one from it, name that.',
               format('ALTER SEQUENCE %s OWNED BY :column;', s.sequence)
        FROM (SELECT s.sequence FROM sequences s
              EXCEPT SELECT t.sequence FROM texts t WHERE t.problem = 'not_checked') s
        WHERE NOT EXISTS (SELECT FROM seqlocal_internal.sequence_columns(s.sequence))
          AND EXISTS (SELECT FROM pg_sequence WHERE seqrelid = s.sequence OFFSET 0)
    )
    SELECT * FROM findings f
    ORDER BY f.sequence::text COLLATE "C", f.problem COLLATE "C", f.detail COLLATE "C";
END
$$;
COMMENT ON FUNCTION seqlocal.health IS
    'what is wrong with the sequences of a schema, or of all, and the cures';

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
            CASE WHEN attnum > 0 AND attstattarget >= 0 THEN 'SET STATISTICS ' || attstattarget END,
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

-- The commands that drop an object and create it again, for each kind of object
--
-- The stages are those of SlStage: 1 drop, 2 drop NOT NULL, 3 alter, 4 add NOT
-- NULL, 5 create, 6 foreign keys, 7 finish, 8 analyze.  What a partition has from
-- its parent is dropped with the parent's.  The search_path makes the server
-- qualify every name.

CREATE FUNCTION seqlocal_internal.widen_refuse(class regclass, object oid, reason text)
RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    RAISE feature_not_supported USING
        MESSAGE = format('cannot widen because of %s', pg_describe_object(class, object, 0)),
        DETAIL = reason,
        HINT = 'Drop it first, and create it again afterwards.';
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_refuse IS 'raise the error for an obstacle';

CREATE FUNCTION seqlocal_internal.widen_view(view regclass)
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
        RETURN QUERY VALUES (7, 'keeper', 'REFRESH ' || target), (8, 'keeper', 'ANALYZE ' || view);
    END IF;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_view IS 'widen_steps for a view';

CREATE FUNCTION seqlocal_internal.widen_index(index regclass)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    c pg_class := (SELECT r FROM pg_class r WHERE oid = index);
BEGIN
    IF c.relkind = 'i' AND (SELECT NOT indisvalid FROM pg_index WHERE indexrelid = index) THEN
        PERFORM seqlocal_internal.widen_refuse('pg_class', index, 'It is not valid.');
    END IF;
    IF NOT c.relispartition THEN
        RETURN NEXT (1, 'keeper'::text, 'DROP INDEX ' || index);
    END IF;
    RETURN NEXT (5, 'creator'::text, pg_get_indexdef(index));
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_index_properties(index);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_index IS 'widen_steps for an index';

-- Since version 18 a NOT NULL has a name, and ALTER TABLE gives the children's
-- their parent's when it rebuilds them.  An inherited constraint cannot be
-- renamed.  But a parent's adopts those that exist, so we add them from below.
CREATE FUNCTION seqlocal_internal.widen_not_null(object oid)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    root pg_constraint := (SELECT r FROM pg_constraint r WHERE oid = object);
    a record;
    c record;
    drops text[] := '{}';
    adds text[] := '{}';
    names_differ boolean := false;
BEGIN
    SELECT attname, attidentity INTO a
    FROM pg_attribute WHERE attrelid = root.conrelid AND attnum = root.conkey[1];
    FOR c IN
        WITH RECURSIVE tree AS (
            SELECT root.oid, root.conrelid, root.conname, false AS differs, 0 AS depth
            UNION ALL
            SELECT n.oid, n.conrelid, n.conname, n.conname <> tree.conname, depth + 1
            FROM tree JOIN pg_inherits ON inhparent = tree.conrelid
                 JOIN pg_attribute ON attrelid = inhrelid AND attname = a.attname
                 JOIN pg_constraint n
                     ON n.conrelid = inhrelid AND contype = 'n' AND conkey = ARRAY[attnum])
        SELECT n.oid, n.conrelid::regclass, n.conname, differs, conislocal, relispartition
        FROM tree JOIN pg_constraint n USING (oid) JOIN pg_class r ON r.oid = n.conrelid
        WHERE differs OR conislocal ORDER BY depth, n.oid
    LOOP
        IF c.differs AND (a.attidentity <> '' OR NOT (c.conislocal OR c.relispartition)) THEN
            RAISE feature_not_supported USING
                MESSAGE = format('cannot widen because of constraint %s on table %s',
                                 c.conname, c.conrelid),
                DETAIL = 'The server would give it the name of its parent''s constraint.';
        END IF;
        names_differ := names_differ OR c.differs;
        drops := drops || format('ALTER TABLE %s ALTER COLUMN %I DROP NOT NULL', c.conrelid, a.attname);
        adds := format('ALTER TABLE %s ADD CONSTRAINT %I %s',
                       c.conrelid, c.conname, pg_get_constraintdef(c.oid)) || adds;
    END LOOP;
    IF names_differ THEN
        RETURN QUERY SELECT 2, 'keeper', unnest(drops);
        RETURN QUERY SELECT 4, 'owner', unnest(adds);
    END IF;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_not_null IS
    'the commands that restore the names of the NOT NULL constraints of children';

-- Row security that is forced on the owner applies to the query that validates
-- a foreign key, and would hide the rows that are referred to.
CREATE FUNCTION seqlocal_internal.widen_row_security(object oid, action text)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE sql STABLE AS $$
    SELECT 6, 'owner', format('ALTER TABLE %s %s ROW LEVEL SECURITY', t.oid::regclass, action)
    FROM pg_constraint c JOIN pg_class r ON r.oid = conrelid, pg_class t
    WHERE c.oid = object AND contype = 'f' AND convalidated
      AND t.oid = ANY (ARRAY[conrelid, confrelid]
                       || ARRAY(SELECT relid::oid FROM pg_partition_tree(conrelid)))
      AND t.relforcerowsecurity AND pg_has_role(r.relowner, t.relowner, 'USAGE')
    ORDER BY t.oid
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_row_security IS
    'the commands that lift or restore forced row security around a foreign key';

CREATE FUNCTION seqlocal_internal.widen_constraint(object oid, is_rebuilt boolean)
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
    ELSIF is_rebuilt OR c.conname = (SELECT conname FROM pg_constraint
                                  WHERE oid = c.conparentid AND contype = 'f') THEN
        NULL;
    ELSIF c.contype = 'f' AND c.convalidated
          AND (SELECT relkind = 'r' FROM pg_class WHERE oid = relation)
          AND (SELECT relkind = 'r' FROM pg_class WHERE oid = c.confrelid) THEN
        -- The owner may have no right to refer to the other table.
        RETURN QUERY VALUES
            (6, 'creator', format('ALTER TABLE %s %s NOT VALID', relation, addition)),
            (6, 'owner', format('ALTER TABLE %s VALIDATE CONSTRAINT %I', relation, c.conname));
    ELSIF c.contype = 'f' THEN
        RETURN NEXT (6, CASE WHEN c.convalidated THEN 'owner' ELSE 'creator' END,
                     format('ALTER TABLE %s %s', relation, addition));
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
    IF c.convalidated AND c.coninhcount > 0 AND c.contype IN ('c', 'f', 'n') AND EXISTS (
        SELECT FROM pg_inherits JOIN pg_constraint p ON p.conrelid = inhparent
        WHERE inhrelid = relation AND p.contype = c.contype AND NOT p.convalidated
          AND (p.conname = c.conname OR p.oid = c.conparentid OR c.contype = 'n'))
    THEN
        RETURN QUERY
            SELECT 7, runner, command FROM seqlocal_internal.widen_row_security(object, 'NO FORCE');
        RETURN NEXT (7, 'owner'::text,
                     format('ALTER TABLE %s VALIDATE CONSTRAINT %I', relation, c.conname));
        RETURN QUERY
            SELECT 7, runner, command FROM seqlocal_internal.widen_row_security(object, 'FORCE');
    END IF;
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        7, 'pg_constraint'::regclass, object, 0, format('CONSTRAINT %I ON %s', c.conname, relation));
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_constraint IS 'widen_steps for a constraint';

CREATE FUNCTION seqlocal_internal.widen_trigger(object oid)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    t pg_trigger := (SELECT r FROM pg_trigger r WHERE oid = object);
    named text := format('%I ON %s', t.tgname, t.tgrelid::regclass);
BEGIN
    IF t.tgparentid = 0 THEN
        RETURN QUERY VALUES (1, 'keeper', 'DROP TRIGGER ' || named),
                            (5, 'creator', pg_get_triggerdef(object));
    END IF;
    IF t.tgenabled <> 'O' THEN
        RETURN NEXT (5, 'keeper'::text, format('ALTER TABLE ONLY %s %s TRIGGER %I',
            t.tgrelid::regclass, seqlocal_internal.widen_firing(t.tgenabled), t.tgname));
    END IF;
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        5, 'pg_trigger'::regclass, object, 0, 'TRIGGER ' || named);
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        5, 'pg_constraint'::regclass, t.tgconstraint, 0, 'CONSTRAINT ' || named);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_trigger IS 'widen_steps for a trigger';

CREATE FUNCTION seqlocal_internal.widen_rule(object oid)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    w pg_rewrite := (SELECT r FROM pg_rewrite r WHERE oid = object);
    target text := format('RULE %I ON %s', w.rulename, w.ev_class::regclass);
BEGIN
    RETURN QUERY VALUES (1, 'keeper', 'DROP ' || target),
                        (5, 'creator', rtrim(pg_get_ruledef(object), ';'));
    IF w.ev_enabled <> 'O' THEN
        RETURN NEXT (5, 'keeper'::text, format('ALTER TABLE %s %s RULE %I',
            w.ev_class::regclass, seqlocal_internal.widen_firing(w.ev_enabled), w.rulename));
    END IF;
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        5, 'pg_rewrite'::regclass, object, 0, target);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_rule IS 'widen_steps for a rule';

CREATE FUNCTION seqlocal_internal.widen_policy(object oid)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    p pg_policy := (SELECT r FROM pg_policy r WHERE oid = object);
    target text := format('POLICY %I ON %s', p.polname, p.polrelid::regclass);
BEGIN
    RETURN QUERY VALUES
        (1, 'keeper', 'DROP ' || target),
        (5, 'creator', concat(
            'CREATE ', target, CASE WHEN NOT p.polpermissive THEN ' AS RESTRICTIVE' END,
            ' FOR ', CASE p.polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT'
                         WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
            ' TO ', (SELECT string_agg(seqlocal_internal.widen_role(role), ', ')
                     FROM unnest(p.polroles) AS role),
            ' USING (' || pg_get_expr(p.polqual, p.polrelid) || ')',
            ' WITH CHECK (' || pg_get_expr(p.polwithcheck, p.polrelid) || ')'));
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        5, 'pg_policy'::regclass, object, 0, target);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_policy IS 'widen_steps for a policy';

CREATE FUNCTION seqlocal_internal.widen_routine(routine regprocedure)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    p record;
    target text := 'ROUTINE ' || routine;
    definition text;
BEGIN
    SELECT prokind, prosqlbody IS NULL AS is_string, pronamespace, proowner, proacl INTO p
    FROM pg_proc WHERE oid = routine;
    IF p.prokind = 'a' THEN
        PERFORM seqlocal_internal.widen_refuse('pg_proc', routine, 'It is an aggregate.');
    END IF;

    -- Another role may take the name once it is free, so replace nothing.
    definition := regexp_replace(rtrim(pg_get_functiondef(routine), E'\n'),
                                 '^CREATE OR REPLACE', 'CREATE');

    -- A body in a string may name what does not exist yet, or rely on a path.
    IF p.is_string THEN
        definition := format('SET check_function_bodies = off; %s; RESET check_function_bodies',
                             definition);
    END IF;
    RETURN QUERY VALUES
        (1, 'keeper', 'DROP ' || target),
        (5, 'creator', definition),
        (5, 'creator', format('ALTER %s OWNER TO %s', target, p.proowner::regrole));
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_privileges(
        target, 'f', p.pronamespace, p.proowner, p.proacl);
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        5, 'pg_proc'::regclass, routine, 0, target);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_routine IS 'widen_steps for a function or procedure';

CREATE FUNCTION seqlocal_internal.widen_statistics(object oid)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    s pg_statistic_ext := (SELECT r FROM pg_statistic_ext r WHERE oid = object);
    target text := format('STATISTICS %s.%I', s.stxnamespace::regnamespace, s.stxname);
BEGIN
    RETURN QUERY VALUES
        (1, 'caller', 'DROP ' || target),
        (5, 'creator', pg_get_statisticsobjdef(object)),
        (5, 'caller', format('ALTER %s OWNER TO %s', target, s.stxowner::regrole));
    IF s.stxstattarget >= 0 THEN
        RETURN NEXT (5, 'caller'::text, format('ALTER %s SET STATISTICS %s', target, s.stxstattarget));
    END IF;
    RETURN QUERY SELECT stage, 'caller', command FROM seqlocal_internal.widen_remarks(
        5, 'pg_statistic_ext'::regclass, object, 0, target);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_statistics IS 'widen_steps for extended statistics';

-- A row filter can use only the server's own types and functions.
CREATE FUNCTION seqlocal_internal.widen_publication(object oid)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE sql STABLE AS $$
    SELECT stage, 'caller',
           format('ALTER PUBLICATION %I %s TABLE ONLY %s%s', pubname, verb, prrelid::regclass, rest)
    FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid,
         LATERAL (VALUES (1, 'DROP', ''), (5, 'ADD', concat(
             (SELECT ' (' || string_agg(quote_ident(attname), ', ' ORDER BY attnum) || ')'
              FROM pg_attribute WHERE attrelid = prrelid AND attnum = ANY (prattrs)),
             ' WHERE (' || pg_get_expr(prqual, prrelid) || ')'))) AS v (stage, verb, rest)
    WHERE r.oid = object
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_publication IS
    'widen_steps for a table in a publication';

CREATE FUNCTION seqlocal_internal.widen_default(object oid)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE sql STABLE AS $$
    SELECT stage, runner,
           format('ALTER TABLE ONLY %s ALTER COLUMN %I %s', adrelid::regclass, attname, clause)
    FROM pg_attrdef d JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum),
         LATERAL (VALUES (1, 'keeper', 'DROP DEFAULT'),
                         (5, 'creator', 'SET DEFAULT ' || pg_get_expr(adbin, adrelid)))
             AS v (stage, runner, clause)
    WHERE d.oid = object
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_default IS 'widen_steps for a default';

-- The first row is no command, but clauses for the table's one ALTER TABLE.
CREATE FUNCTION seqlocal_internal.widen_generated(relation regclass, part integer, is_narrow boolean)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
        SELECT 3, 'keeper', format(
            'DROP COLUMN %1$I, ADD COLUMN %1$I %2$s%3$s GENERATED ALWAYS AS (%4$s) %5$s%6$s',
            attname, CASE WHEN is_narrow THEN 'bigint' ELSE format_type(atttypid, atttypmod) END,
            CASE WHEN attcollation <> typcollation THEN ' COLLATE ' || attcollation::regcollation END,
            pg_get_expr(adbin, adrelid), CASE attgenerated WHEN 's' THEN 'STORED' ELSE 'VIRTUAL' END,
            CASE WHEN attnotnull AND NOT EXISTS (
                SELECT FROM pg_constraint
                WHERE conrelid = relation AND contype = 'n' AND conkey = ARRAY[attnum])
            THEN ' NOT NULL' END)
        FROM pg_attribute
             JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
             JOIN pg_type t ON t.oid = atttypid
        WHERE attrelid = relation AND attnum = part;
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_column_properties(relation, part, true);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_generated IS 'widen_steps for a generated column';

-- For a constraint, "flag" says that ALTER TABLE rebuilds it.  For a generated
-- column, it says that it is to become a bigint.
CREATE FUNCTION seqlocal_internal.widen_steps(class oid, object oid, part integer, flag boolean)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
BEGIN
    CASE class::regclass::text
    WHEN 'pg_class' THEN
        IF part > 0 THEN
            RETURN QUERY SELECT * FROM seqlocal_internal.widen_generated(object, part, flag);
        ELSIF EXISTS (SELECT FROM pg_index WHERE indexrelid = object) THEN
            RETURN QUERY SELECT * FROM seqlocal_internal.widen_index(object);
        ELSE
            RETURN QUERY SELECT * FROM seqlocal_internal.widen_view(object);
        END IF;
    WHEN 'pg_attrdef' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_default(object);
    WHEN 'pg_constraint' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_constraint(object, flag);
    WHEN 'pg_policy' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_policy(object);
    WHEN 'pg_proc' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_routine(object);
    WHEN 'pg_publication_rel' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_publication(object);
    WHEN 'pg_rewrite' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_rule(object);
    WHEN 'pg_statistic_ext' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_statistics(object);
    WHEN 'pg_trigger' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_trigger(object);
    END CASE;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_steps IS
    'the commands that drop an object and create it again';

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

CREATE FUNCTION seqlocal.widen(
    sequence regclass, also text[] DEFAULT '{}', dry_run boolean DEFAULT false)
RETURNS TABLE (command text)
AS 'MODULE_PATHNAME', 'seqlocal_widen' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.widen IS
    'make a sequence, its columns and all that refers to them bigint';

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
