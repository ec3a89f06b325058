-- The SQL text in a database, and the sequences that it names.  The catalogs
-- record no dependency on what a function's body or a string mentions.

-- Tries every identifier, in a string or not.  A text that calls
-- pg_get_serial_sequence names the sequence by its table.  Without a qualifier, a
-- name depends on a search_path that is not known here.  The schema of the object
-- that uses it is the best guess, and failing that, public.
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

-- Starts from the schema's objects and goes by index, so that the time for one
-- schema does not depend on how many others there are.  A default comes with the
-- functions that it calls, and a trigger with its arguments.  Those have the
-- relation whose rows they fill.  A plain default needs no search, and a stored tree
-- is printed only if it may use a sequence.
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
