-- Finding sequences by name, where the catalogs record no dependency

-- Without a qualifier, the name depends on a search_path that is not known
-- here.  The schema of the object that uses it is the best guess, and failing
-- that, any.
CREATE FUNCTION seqlocal_internal.relations_named(qualifier name, name name, home oid,
                                         kinds "char"[])
RETURNS SETOF regclass
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF qualifier IS NOT NULL THEN
        home := (SELECT oid FROM pg_namespace WHERE nspname = qualifier);
    END IF;
    RETURN QUERY SELECT oid::regclass FROM pg_class
                 WHERE relname = name AND relnamespace = home AND relkind = ANY (kinds);
    IF NOT FOUND AND qualifier IS NULL THEN
        RETURN QUERY SELECT oid::regclass FROM pg_class
                     WHERE relname = name AND relkind = ANY (kinds);
    END IF;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.relations_named IS
    'the relations of some kinds that a name may mean';

-- Tries every identifier, and every string as it stands.  A text that calls
-- pg_get_serial_sequence names the sequence by its table.
CREATE FUNCTION seqlocal_internal.sequences_in_text(source text, home oid)
RETURNS SETOF regclass
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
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
    SELECT s FROM names, seqlocal_internal.relations_named(qualifier, name, home, '{S}') s
    UNION
    SELECT d.objid
    FROM names, seqlocal_internal.relations_named(qualifier, name, home, '{r, p}') t,
         LATERAL (SELECT classid, objid FROM pg_depend
                  WHERE refclassid = 'pg_class'::regclass AND refobjid = t OFFSET 0) d
    WHERE source ~* 'pg_get_serial_sequence' AND d.classid = 'pg_class'::regclass
      AND (SELECT relkind FROM pg_class WHERE oid = d.objid) = 'S';
END
$$;
COMMENT ON FUNCTION seqlocal_internal.sequences_in_text IS
    'the sequences that a piece of SQL may name';

-- Given no table, pg_get_expr takes no lock.  It needs one only for generated
-- columns, which cannot use a sequence.
CREATE FUNCTION seqlocal_internal.default_texts()
RETURNS TABLE (object text, home oid, relation regclass, attnum smallint,
               alter_command text, source text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
SET quote_all_identifiers = off AS $$
    SELECT format('the default of column %s.%I', c.oid::regclass, a.attname),
           c.relnamespace, c.oid::regclass, a.attnum,
           format('ALTER TABLE ONLY %s ALTER COLUMN %I', c.oid::regclass, a.attname),
           pg_get_expr(d.adbin, 0)
    FROM pg_attrdef d
         JOIN pg_class c ON c.oid = d.adrelid
         JOIN pg_attribute a ON a.attrelid = d.adrelid AND a.attnum = d.adnum
    WHERE a.attgenerated = ''
    UNION ALL
    SELECT format('the default of domain %s', oid::regtype), typnamespace,
           NULL, NULL, format('ALTER DOMAIN %s', oid::regtype),
           pg_get_expr(typdefaultbin, 0)
    FROM pg_type WHERE typdefaultbin IS NOT NULL
$$;
COMMENT ON FUNCTION seqlocal_internal.default_texts IS
    'the text of every default of a column or domain';

-- nextval('name'::text) looks its sequence up at each call, so only OWNED BY
-- can tie it to the column.  If the name is computed, or is no sequence's, the
-- sequence is null and the default counts as part of its own schema.  There is a
-- cure only for a default that is nothing but the call, as editing the text of any
-- other could hit a part of a quoted name.
CREATE FUNCTION seqlocal_internal.late_bound_defaults(schema regnamespace)
RETURNS TABLE (sequence regclass, object text, cure text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
    SELECT s.sequence, d.object,
           CASE WHEN s.candidates = 1 AND d.source = format('nextval(%s)', m.call[1])
                THEN format('%s SET DEFAULT nextval(%L::regclass);', d.alter_command,
                            s.sequence)
           END
    FROM seqlocal_internal.default_texts() d
         CROSS JOIN regexp_match(
             d.source, 'nextval\((\((''(?:[^'']|'''')*'')::[\w ]+\)::regclass)\)')
             AS m (call)
         LEFT JOIN LATERAL (SELECT named, count(*) OVER ()
                            FROM seqlocal_internal.sequences_in_text(m.call[2], d.home) named
                            WHERE m.call IS NOT NULL)
             AS s (sequence, candidates) ON true
         LEFT JOIN pg_class c ON c.oid = s.sequence
    WHERE d.source ~ '\mnextval\((?!''(?:[^'']|'''')*''::regclass\))'
      AND (schema IS NULL OR schema = coalesce(c.relnamespace, d.home))
      AND (s.sequence IS NULL
           OR NOT EXISTS (SELECT FROM seqlocal_internal.sequence_columns(s.sequence) f
                          WHERE f.relation = d.relation AND f.attnum = d.attnum))
$$;
COMMENT ON FUNCTION seqlocal_internal.late_bound_defaults IS
    'defaults whose sequence the catalogs do not record';


-- Health: the search for code that needs an ordered sequence

-- Printing a view or a BEGIN ATOMIC body locks the tables that it reads, one
-- after another.  Waiting for one while holding others could deadlock an
-- application, so this gives up at once, and returns null.  Raising SL000 rolls
-- the block back, which releases the locks.
CREATE FUNCTION seqlocal_internal.printed_definition(catalog regclass, object oid) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET quote_all_identifiers = off SET lock_timeout = '1ms' AS $$
DECLARE
    source text;
BEGIN
    source := coalesce(CASE WHEN catalog = 'pg_proc'::regclass
                            THEN pg_get_function_sqlbody(object)
                            ELSE pg_get_viewdef(object)
                       END, '');
    RAISE SQLSTATE 'SL000';
EXCEPTION WHEN OTHERS THEN
    RETURN source;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.printed_definition IS
    'the text of a view or function body, keeping no lock';

-- Parsed definitions are sifted before they are printed, so that only those
-- that use a sequence wait for their tables' locks.
CREATE FUNCTION seqlocal_internal.texts_to_search()
RETURNS TABLE (object text, home oid, is_function boolean, source text)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH schemas AS (
        SELECT oid FROM pg_namespace
        WHERE nspname NOT IN ('pg_catalog', 'information_schema', 'seqlocal',
                              'seqlocal_internal')
    ), sieve (pattern) AS (
        SELECT format('last_value|:funcid (%s|%s|%s) ', 'nextval'::regproc::oid,
                      'currval'::regproc::oid, 'pg_sequence_last_value'::regproc::oid)
    )
    SELECT 'function ' || p.oid::regprocedure, p.pronamespace, true,
           CASE WHEN p.prosqlbody IS NULL THEN p.prosrc
                ELSE seqlocal_internal.printed_definition('pg_proc', p.oid) END
    FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
    WHERE p.pronamespace IN (TABLE schemas) AND l.lanname NOT IN ('c', 'internal')
      AND coalesce(p.prosqlbody::text COLLATE "C" ~ (TABLE sieve), true)
    UNION ALL
    SELECT 'view ' || c.oid::regclass, c.relnamespace, false,
           seqlocal_internal.printed_definition('pg_class', c.oid)
    FROM pg_rewrite r JOIN pg_class c ON c.oid = r.ev_class
    WHERE c.relnamespace IN (TABLE schemas) AND r.rulename = '_RETURN'
      AND r.ev_action::text COLLATE "C" ~ (TABLE sieve)
    UNION ALL
    SELECT object, home, false, source FROM seqlocal_internal.default_texts()
$$;
COMMENT ON FUNCTION seqlocal_internal.texts_to_search IS
    'the text of functions, views and defaults; null if unreadable';

-- Low bits are taken by %, &, mod() or a cast to bit, from the call itself or
-- from a variable that it was assigned to.  A % elsewhere in the text does not
-- count, or every bulk load that commits each thousandth row would.  last_value
-- followed by a parenthesis is the window function.  The excerpt is the part of
-- the text that should name the sequence.
CREATE FUNCTION seqlocal_internal.order_uses(source text)
RETURNS TABLE (use text, excerpt text)
LANGUAGE plpgsql IMMUTABLE ROWS 1 SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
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

-- Each text is searched once, whatever the number of sequences.  A function
-- that names no sequence may be handed any.
CREATE FUNCTION seqlocal_internal.check_texts(inexact regclass[], sparse regclass[])
RETURNS TABLE (sequence regclass, problem text, detail text, cure text)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH texts AS MATERIALIZED (
        SELECT * FROM seqlocal_internal.texts_to_search()
    ), uses AS MATERIALIZED (
        SELECT DISTINCT object, is_function, use, named
        FROM texts CROSS JOIN seqlocal_internal.order_uses(source)
             LEFT JOIN seqlocal_internal.sequences_in_text(excerpt, home) named ON true
    )
    SELECT named, 'needs_ordered',
           format('A text search suggests that %s uses its %s.', object, use),
           format('ALTER SEQUENCE %s SET ACCESS METHOD %I;', named,
                  (SELECT name FROM seqlocal.access_methods
                   WHERE seqlocal_internal.is_drop_in(name) ORDER BY handler LIMIT 1))
    FROM uses WHERE (use, named) IN (SELECT 'last_value', unnest(inexact)
                                     UNION ALL SELECT 'low bits', unnest(sparse))
    UNION ALL
    SELECT NULL, 'not_checked',
           format('A text search suggests that %s uses the %s of a sequence, '
                  'but not of which.', object, use), NULL
    FROM uses WHERE named IS NULL AND is_function
      AND CASE use WHEN 'last_value' THEN inexact ELSE sparse END IS NOT NULL
    UNION ALL
    SELECT NULL, 'not_checked', format('The text of %s could not be read.', object), NULL
    FROM texts WHERE source IS NULL
$$;
COMMENT ON FUNCTION seqlocal_internal.check_texts IS
    'health''s check for needs_ordered';

-- The catalogs do not say where the values go if a trigger draws them, or a
-- function that a default calls.
CREATE FUNCTION seqlocal_internal.check_indirect()
RETURNS TABLE (sequence regclass, problem text, detail text, cure text)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH fillers AS MATERIALIZED (
        SELECT oid, pronamespace AS home,
               CASE WHEN prosqlbody IS NULL THEN prosrc
                    ELSE seqlocal_internal.printed_definition('pg_proc', oid) END AS source
        FROM pg_proc
        WHERE oid IN (SELECT refobjid FROM pg_depend
                      WHERE refclassid = 'pg_proc'::regclass
                        AND classid = ANY ('{pg_attrdef, pg_trigger}'::regclass[]))
    )
    SELECT named, 'not_checked',
           format('Function %s seems to fill a column from it. If the column has no '
                  'default, name it with ALTER SEQUENCE ... OWNED BY.',
                  min(oid)::regprocedure), NULL
    FROM (SELECT * FROM fillers WHERE source ~* '\mnextval\M' OFFSET 0) f,
         seqlocal_internal.sequences_in_text(source, home) named
    GROUP BY named
    HAVING NOT EXISTS (SELECT FROM seqlocal_internal.sequence_columns(named))
$$;
COMMENT ON FUNCTION seqlocal_internal.check_indirect IS
    'health''s check for sequences whose columns are unknown';
