-- What a search of that text finds.  There are two things that a user can act on:
-- a column that gets ids without the catalogs knowing, and so is left out by every
-- tool, and code that needs more order than a sequence's method gives.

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

-- A default that names its sequence in a string is understood if OWNED BY ties
-- the two.  There is a cure only for one that is nothing but the call, as editing
-- the text of any other could hit a part of a quoted name.
--
-- A method that corrects the increment leaves the low bits sparse when it goes, so
-- the increment goes too.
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

-- Something that is dropped in mid-search can make the server's functions fail,
-- so the search gets a few tries.
CREATE FUNCTION seqlocal_internal.findings_in_text(schema regnamespace, with_order boolean)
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
COMMENT ON FUNCTION seqlocal_internal.findings_in_text IS
    'the findings of health, or of catch_up, that take a text search';
