-- How much of its range a sequence has used, and how to get more

CREATE FUNCTION seqlocal_internal.next_in_line(sequence regclass) RETURNS numeric
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT p.last_value::numeric
                   + CASE WHEN p.is_called THEN s.seqincrement ELSE 0 END
            FROM pg_sequence s, seqlocal_internal.sequence_position(sequence) p
            WHERE s.seqrelid = sequence);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.next_in_line IS
    'the value after a sequence''s position, even if past its limit';

-- An inherited column can be altered only where it comes from.  A column that
-- leaves a domain would lose the domain's default and NOT NULL with it.
CREATE FUNCTION seqlocal_internal.widening_commands(relation regclass, column_name name)
RETURNS SETOF text
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT seqlocal_internal.widening_commands(i.inhparent, column_name)
    FROM pg_inherits i JOIN pg_attribute a ON a.attrelid = i.inhparent
    WHERE i.inhrelid = relation AND a.attname = column_name;
    IF FOUND THEN
        RETURN;
    END IF;

    RETURN QUERY
    SELECT concat(
        format('ALTER TABLE %s ALTER COLUMN %I TYPE %s', relation, column_name,
               CASE WHEN t.typoutput = 'numeric_out'::regproc THEN 'numeric'
                    WHEN t.typcategory = 'S' THEN 'text' ELSE 'bigint' END),
        CASE WHEN t.typdefaultbin IS NOT NULL AND NOT a.atthasdef
             THEN format(', ALTER COLUMN %I SET DEFAULT %s',
                         column_name, pg_get_expr(t.typdefaultbin, 0))
        END,
        CASE WHEN t.typnotnull
             THEN format(', ALTER COLUMN %I SET NOT NULL', column_name)
        END, ';')
    FROM pg_class c
         JOIN pg_attribute a ON a.attrelid = c.oid
         JOIN pg_type t ON t.oid = a.atttypid
    WHERE c.oid = relation AND a.attname = column_name
      AND c.relkind IN ('r', 'p', 'f');
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widening_commands IS
    'the commands that make a column hold any bigint';

CREATE FUNCTION seqlocal_internal.percent_behind(next numeric, low numeric, high numeric)
RETURNS numeric
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN CASE WHEN next > high THEN 100
                WHEN next <= low THEN 0
                ELSE 100 * (next - low) / (high - low + 1) END;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.percent_behind IS
    'the share of a range that an ascending sequence has passed';

-- A column's range ends where its type's does, and begins no earlier than the
-- sequence's.  A sequence that cycles never runs out, but it can still outgrow
-- a column.
CREATE FUNCTION seqlocal_internal.ranges_of(sequence regclass)
RETURNS TABLE (relation regclass, attnum smallint, last bigint, percent numeric)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    next numeric := seqlocal_internal.next_in_line(sequence);
BEGIN
    RETURN QUERY
    SELECT r.relation, r.attnum, CASE WHEN seqincrement > 0 THEN high ELSE low END,
           CASE WHEN seqincrement > 0
                THEN seqlocal_internal.percent_behind(next, greatest(low, seqmin), high)
                ELSE seqlocal_internal.percent_behind(-next, -least(high, seqmax)::numeric,
                                             -low::numeric)
           END
    FROM pg_sequence,
         LATERAL (SELECT sequence, NULL, seqmin, seqmax WHERE NOT seqcycle
                  UNION ALL
                  SELECT f.relation, f.attnum, min_value, max_value
                  FROM seqlocal_internal.sequence_columns(sequence) f
                  WHERE link <> 'derived'
                    AND (NOT seqcycle OR CASE WHEN seqincrement > 0
                                              THEN max_value < seqmax
                                              ELSE min_value > seqmin END))
             AS r (relation, attnum, low, high)
    WHERE seqrelid = sequence;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.ranges_of IS
    'how much a sequence has used of its own range and of each column';

-- The cure widens everything that is over the threshold, or the next narrowest
-- would take the place of the narrowest.  There is no cure for a range that
-- already ends where bigint does, nor for a partition key, whose type cannot be
-- changed.  A cast in a default would outlast the widening, and has to go too.
CREATE FUNCTION seqlocal_internal.check_range(sequence regclass)
RETURNS TABLE (problem text, detail text, cure text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    WITH tight AS (
        SELECT r.*, a.attname, a.attgenerated
        FROM seqlocal_internal.ranges_of(sequence) r
             LEFT JOIN LATERAL (SELECT * FROM pg_attribute
                                WHERE attrelid = r.relation AND attnum = r.attnum
                                OFFSET 0) a ON true
        WHERE percent > 75
    ), commands (comes_last, command) AS (
        SELECT false, seqlocal_internal.widening_commands(relation, attname)
        FROM tight WHERE attname IS NOT NULL
        UNION
        SELECT true, format('ALTER TABLE ONLY %s ALTER COLUMN %I SET DEFAULT '
                            'nextval(%L::regclass);', relation, attname, sequence)
        FROM tight
        WHERE (SELECT pg_get_expr(adbin, 0) FROM pg_attrdef
               WHERE adrelid = relation AND adnum = attnum AND attgenerated = '')
              ~ '^\(+nextval\(.*\)\)::'
        UNION
        SELECT true, format('ALTER SEQUENCE %s AS bigint NO %s;', sequence,
                            CASE WHEN seqincrement > 0 THEN 'MAXVALUE'
                                 ELSE 'MINVALUE' END)
        FROM tight, pg_sequence WHERE attname IS NULL AND seqrelid = sequence
    )
    SELECT 'nearly_exhausted',
           format('It has used %s%% of the range of %s, which ends at %s.',
                  trunc(percent, 2),
                  coalesce('column ' || relation || '.' || quote_ident(attname),
                           'the sequence'), last),
           (SELECT string_agg(command, ' ' ORDER BY comes_last, command COLLATE "C")
            FROM commands
            WHERE NOT EXISTS (
                SELECT FROM tight t
                WHERE t.last IN (-9223372036854775808, 9223372036854775807)
                   OR t.attnum IN (SELECT unnest(partattrs) FROM pg_partitioned_table
                                   WHERE partrelid = t.relation)))
    FROM tight ORDER BY percent DESC, attnum IS NULL, relation, attnum LIMIT 1;
EXCEPTION WHEN lock_not_available THEN
    NULL; -- check_sequences has reported it
END
$$;
COMMENT ON FUNCTION seqlocal_internal.check_range IS
    'health''s check for nearly_exhausted';
