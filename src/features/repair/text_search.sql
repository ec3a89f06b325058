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

CREATE FUNCTION seqlocal_internal.numbers_rows(trigger oid) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM pg_trigger t, pg_depend d
                   WHERE t.oid = trigger
                     AND tgfoid IN ('seqlocal.number_rows'::regproc,
                                    'seqlocal_internal.issue_number'::regproc,
                                    'seqlocal_internal.keep_number'::regproc,
                                    'seqlocal_internal.keep_number_unless_deleted'::regproc)
                     AND classid = 'pg_trigger'::regclass AND objid = trigger
                     AND (SELECT relkind FROM pg_class WHERE oid = refobjid) = 'S')
$$;
COMMENT ON FUNCTION seqlocal_internal.numbers_rows IS
    'whether a trigger is one that numbers rows, and is tied to its sequence';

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
