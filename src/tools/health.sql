-- Health: each check returns a row for each problem that it finds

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

-- Null if the sequence has run out.  A snowflake sequence passes over the ids
-- that are older than the clock.
CREATE FUNCTION seqlocal_internal.next_to_issue(sequence regclass, access_method name)
RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    next numeric := seqlocal_internal.next_in_line(sequence);
BEGIN
    IF access_method = 'snowflake' AND next IS NOT NULL THEN
        next := greatest(next, seqlocal.snowflake_floor(clock_timestamp()) + next % 1024);
    END IF;
    RETURN (SELECT CASE WHEN next BETWEEN seqmin AND seqmax THEN next
                        WHEN seqcycle AND next > seqmax THEN seqmin
                        WHEN seqcycle AND next < seqmin THEN seqmax
                   END
            FROM pg_sequence WHERE seqrelid = sequence);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.next_to_issue IS
    'the first value that a sequence can still issue';

-- An index on text is of no help, as it is not in the order of the numbers.
CREATE FUNCTION seqlocal_internal.needs_long_scan(relation regclass, column_name name)
RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF (SELECT relkind FROM pg_class WHERE oid = relation) = 'f' THEN
        RETURN true;
    END IF;
    RETURN pg_relation_size(relation) > pg_size_bytes('8 MB')
           AND (seqlocal_internal.column_kind(relation, column_name) = 'text'
                OR NOT seqlocal_internal.has_index(relation, column_name));
END
$$;
COMMENT ON FUNCTION seqlocal_internal.needs_long_scan IS
    'whether finding a column''s furthest value may take long';

-- No cure is offered for row security, which is there for a reason.
CREATE FUNCTION seqlocal_internal.reason_to_skip(sequence regclass, relation regclass,
                                        column_name name, parts regclass[],
                                        scan boolean, OUT reason text, OUT cure text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT seqlocal_internal.may_read(relation, column_name) THEN
        reason := format('Role %I may not read it.', current_user);
        SELECT CASE WHEN has_schema_privilege(relnamespace, 'USAGE') THEN ''
                    ELSE format('GRANT USAGE ON SCHEMA %s TO %I; ',
                                relnamespace::regnamespace, current_user)
               END || format('GRANT SELECT (%I) ON %s TO %I;',
                             column_name, relation, current_user)
        INTO cure FROM pg_class WHERE oid = relation;
    ELSIF row_security_active(relation) THEN
        reason := format('Row security may hide rows from role %I.', current_user);
    ELSIF NOT scan AND EXISTS (SELECT FROM unnest(parts) part
                               WHERE seqlocal_internal.needs_long_scan(part, column_name)) THEN
        reason := 'It would take a scan of a large or foreign table.';
        SELECT format('SELECT * FROM seqlocal.health(%L, scan => true);',
                      relnamespace::regnamespace)
        INTO cure FROM pg_class WHERE oid = sequence;
    END IF;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.reason_to_skip IS
    'why this call of health does not read a column, or null';

-- Only a value that the sequence has yet to issue can collide, which leaves
-- out other writers' values: those between its steps, or past its limit.  A
-- sequence that cycles is meant to repeat, unless a unique index forbids it.
CREATE FUNCTION seqlocal_internal.check_columns(sequence regclass, access_method name,
                                       scan boolean)
RETURNS TABLE (problem text, detail text, cure text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    next bigint := seqlocal_internal.next_to_issue(sequence, access_method);
    options record;
    fed record;
    reason text;
    value numeric;
    furthest numeric;
    holder text;
BEGIN
    SELECT seqincrement AS step, sign(seqincrement::numeric) AS direction, seqcycle,
           CASE WHEN seqincrement > 0 THEN seqmax ELSE seqmin END AS last
    INTO options FROM pg_sequence WHERE seqrelid = sequence;

    FOR fed IN SELECT *, format('%s.%I', relation, column_name) AS label
               FROM seqlocal_internal.columns_to_read(sequence) WHERE next IS NOT NULL LOOP
        CONTINUE WHEN options.seqcycle
                  AND NOT seqlocal_internal.has_index(fed.relation, fed.column_name, true);
        SELECT fed.obstacle, NULL, NULL INTO reason, cure, value;
        BEGIN
            IF reason IS NULL THEN
                SELECT * INTO reason, cure FROM seqlocal_internal.reason_to_skip(
                    sequence, fed.relation, fed.column_name, fed.parts, scan);
            END IF;
            IF reason IS NULL THEN
                value := seqlocal_internal.furthest_value(fed.relation, fed.column_name,
                                                 next, options.last, options.step);
            END IF;
        EXCEPTION WHEN OTHERS THEN
            reason := format('Reading it failed: %s.', SQLERRM);
        END;

        IF reason IS NOT NULL THEN
            -- Nothing is missed of a table that has been dropped meanwhile.
            RETURN QUERY
            SELECT 'not_checked', format('Column %s was not read. %s', fed.label, reason),
                   cure
            FROM pg_class WHERE oid = fed.relation;
        ELSIF furthest IS NULL OR (value - furthest) * options.direction > 0 THEN
            SELECT value, fed.label INTO furthest, holder;
        END IF;
    END LOOP;

    -- Rows that were inserted meanwhile lie beyond the position read above.
    next := seqlocal_internal.next_to_issue(sequence, access_method);
    IF (furthest - next) * options.direction >= 0 THEN
        RETURN QUERY SELECT 'behind_column',
            format('The next value is %s, but column %s already holds %s.',
                   next, holder, furthest),
            format('SELECT seqlocal.advance(%L, %s);', sequence, furthest);
    END IF;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.check_columns IS
    'health''s check for behind_column';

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
               replace(coalesce(seqlocal_internal.column_kind(relation, column_name), 'number'),
                       'number', 'bigint')),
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
END
$$;
COMMENT ON FUNCTION seqlocal_internal.check_range IS
    'health''s check for nearly_exhausted';

CREATE FUNCTION seqlocal_internal.switch_command(sequence regclass, access_method name)
RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('ALTER SEQUENCE %s SET ACCESS METHOD %I;', sequence, access_method)
$$;
COMMENT ON FUNCTION seqlocal_internal.switch_command IS
    'the command that switches a sequence';

-- A guessed node id could be another node's, so that cure leaves it to a psql
-- variable, and fails unless somebody has chosen one.  It sets the id for the
-- server, because a dump would carry a database's setting to other nodes.
CREATE FUNCTION seqlocal_internal.check_node(sequence regclass)
RETURNS TABLE (problem text, detail text, cure text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    own integer := nullif(current_setting('seqlocal.node_id'), '');
    node integer := (SELECT seqlocal.snowflake_node(last_value)
                     FROM seqlocal_internal.sequence_position(sequence) WHERE last_value >= 0);
    options record;
BEGIN
    SELECT seqincrement, seqcycle INTO options FROM pg_sequence WHERE seqrelid = sequence;
    problem := 'wrong_node';
    cure := seqlocal_internal.switch_command(sequence, 'snowflake');
    IF own IS NULL THEN
        detail := 'seqlocal.node_id is not set. Choose one that no other node has.';
        cure := 'ALTER SYSTEM SET seqlocal.node_id = :node_id; SELECT pg_reload_conf();';
    ELSIF options.seqincrement <> 1024 OR options.seqcycle THEN
        detail := format('It has INCREMENT %s%s, so it does not keep to one node.',
                         options.seqincrement,
                         CASE WHEN options.seqcycle THEN ' and CYCLE' END);
        cure := format('ALTER SEQUENCE %s INCREMENT 1024 NO CYCLE; %s', sequence, cure);
    ELSIF node <> own THEN
        detail := format('Its position is an id of node %s, but this is node %s.',
                         node, own);
    ELSE
        RETURN;
    END IF;
    RETURN NEXT;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.check_node IS
    'health''s check for wrong_node';

-- On a seqlocal sequence, a CACHE of seqlocal.max_block or more is a way to ask
-- for larger blocks.  Outside methods may give CACHE any meaning.
CREATE FUNCTION seqlocal_internal.check_cache(sequence regclass, access_method name)
RETURNS TABLE (problem text, detail text, cure text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    max_block bigint := current_setting('seqlocal.max_block');
BEGIN
    RETURN QUERY
    SELECT 'cache_limits_blocks',
           CASE WHEN access_method = 'seqlocal'
                THEN format('CACHE %s keeps its blocks below seqlocal.max_block, %s.',
                            seqcache, max_block)
                ELSE format('CACHE %s gains it nothing. It lets unrouted draws out of '
                            'order, and high_water_mark refuses it.', seqcache)
           END,
           format('ALTER SEQUENCE %s CACHE 1;', sequence)
    FROM pg_sequence
    WHERE seqrelid = sequence AND seqcache > 1
      AND (access_method IN ('ordered', 'snowflake')
           OR access_method = 'seqlocal' AND seqcache < max_block);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.check_cache IS
    'health''s check for cache_limits_blocks';

-- pg_dump treats an identity column's sequence as part of its table.
CREATE FUNCTION seqlocal_internal.check_dumped(sequence regclass, access_method name)
RETURNS TABLE (problem text, detail text, cure text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    identity_of oid := (SELECT refobjid FROM pg_depend
                        WHERE classid = 'pg_class'::regclass AND objid = sequence
                          AND deptype = 'i');
BEGIN
    RETURN QUERY
    SELECT 'not_dumped',
           format('It belongs to extension %I, so pg_dump omits its method, %I.',
                  e.extname, access_method),
           seqlocal_internal.switch_command(sequence, 'builtin')
    FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid
    WHERE d.classid = 'pg_class'::regclass AND d.deptype = 'e'
      AND d.objid = coalesce(identity_of, sequence);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.check_dumped IS
    'health''s check for not_dumped';

CREATE FUNCTION seqlocal_internal.check_sequence(sequence regclass, access_method name,
                                        scan boolean)
RETURNS TABLE (problem text, detail text, cure text)
LANGUAGE plpgsql ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF seqlocal_internal.next_in_line(sequence) IS NOT NULL THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.check_columns(sequence, access_method, scan);
        RETURN QUERY SELECT * FROM seqlocal_internal.check_range(sequence);
    ELSIF pg_is_in_recovery()
          AND (SELECT relpersistence FROM pg_class WHERE oid = sequence) = 'u' THEN
        RETURN QUERY SELECT 'not_checked',
            'An unlogged sequence has no position on a standby.', NULL;
    ELSIF EXISTS (SELECT FROM pg_sequence WHERE seqrelid = sequence) THEN
        RETURN QUERY SELECT 'not_checked',
            format('Role %I may not read its position.', current_user),
            format('GRANT SELECT ON SEQUENCE %s TO %I;', sequence, current_user);
    END IF;

    IF access_method = 'snowflake' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.check_node(sequence);
    END IF;
    IF access_method <> 'builtin' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.check_cache(sequence, access_method);
        RETURN QUERY SELECT * FROM seqlocal_internal.check_dumped(sequence, access_method);
    END IF;
EXCEPTION WHEN lock_not_available THEN
    RETURN QUERY SELECT 'not_checked', 'Another transaction has it locked.', NULL;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.check_sequence IS
    'all of health''s checks that look at one sequence';

CREATE OR REPLACE FUNCTION seqlocal.health(schema regnamespace DEFAULT NULL,
                                scan boolean DEFAULT false)
RETURNS TABLE (sequence regclass, problem text, detail text, cure text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF scan IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'scan must not be null';
    END IF;

    RETURN QUERY
    WITH sequences AS (
        SELECT * FROM seqlocal_internal.sequences_of(schema)
    ), findings AS (
        SELECT s.sequence, f.*
        FROM sequences s, seqlocal_internal.check_sequence(s.sequence, s.access_method, scan) f
        UNION ALL
        SELECT f.*
        FROM (SELECT array_agg(s.sequence) FROM sequences s
              WHERE s.access_method = 'seqlocal' HAVING count(*) > 0) AS b (with_blocks),
             seqlocal_internal.check_texts(with_blocks) f
        UNION ALL
        SELECT d.sequence, 'not_checked',
               format('Nothing ties %s to a sequence, which it looks up by name '
                      'at each call.', d.object), d.cure
        FROM seqlocal_internal.late_bound_defaults(schema) d
        UNION ALL
        SELECT f.* FROM seqlocal_internal.check_indirect() f
        WHERE f.sequence IN (SELECT s.sequence FROM sequences s)
        UNION ALL
        SELECT NULL, 'not_checked',
               'This transaction''s snapshot may miss rows. Use READ COMMITTED.', NULL
        WHERE seqlocal_internal.snapshot_is_fixed()
    )
    SELECT * FROM findings f
    ORDER BY f.sequence::text COLLATE "C", f.problem COLLATE "C", f.detail COLLATE "C";
END
$$;
COMMENT ON FUNCTION seqlocal.health IS
    'what is wrong with the sequences of a schema, or of all, and the cures';
