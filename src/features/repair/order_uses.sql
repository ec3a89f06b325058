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
