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
