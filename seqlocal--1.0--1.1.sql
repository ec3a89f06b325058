\echo Use "ALTER EXTENSION seqlocal UPDATE TO '1.1'" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- An update does not take this from the control file.
COMMENT ON EXTENSION seqlocal IS
    'sequence access methods: ordered, seqlocal and snowflake';

COMMENT ON FUNCTION seqlocal.routed_currval IS 'not used';
COMMENT ON FUNCTION seqlocal.routed_lastval IS 'not used';


-- Access methods

CREATE FUNCTION seqlocal.ordered_handler(internal)
RETURNS seqlocal.sequence_am_handler
AS 'MODULE_PATHNAME', 'seqlocal_ordered_handler' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal.ordered_handler IS
    'handler of the ordered sequence access method';

CREATE FUNCTION seqlocal.snowflake_handler(internal)
RETURNS seqlocal.sequence_am_handler
AS 'MODULE_PATHNAME', 'seqlocal_snowflake_handler' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal.snowflake_handler IS
    'handler of the snowflake sequence access method';

CREATE FUNCTION seqlocal.snowflake_time(id bigint) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'seqlocal_snowflake_time'
LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION seqlocal.snowflake_time IS
    'the millisecond of a snowflake id';

CREATE FUNCTION seqlocal.snowflake_node(id bigint) RETURNS integer
AS 'MODULE_PATHNAME', 'seqlocal_snowflake_node'
LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION seqlocal.snowflake_node IS 'the node of a snowflake id';

CREATE FUNCTION seqlocal.snowflake_floor(moment timestamptz) RETURNS bigint
AS 'MODULE_PATHNAME', 'seqlocal_snowflake_floor'
LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION seqlocal.snowflake_floor IS
    'the lowest snowflake id of a moment';


-- Sequences

CREATE FUNCTION seqlocal.set_schema_access_method(
    schema regnamespace, method name, exclude regclass[])
RETURNS TABLE (sequence regclass, old_access_method name, new_access_method name)
AS 'MODULE_PATHNAME', 'seqlocal_set_schema_access_method' LANGUAGE C;
COMMENT ON FUNCTION
    seqlocal.set_schema_access_method(regnamespace, name, regclass[]) IS
    'switch all but some sequences in a schema, and return those that changed';

CREATE PROCEDURE seqlocal.high_water_mark(sequence regclass,
                                          INOUT mark bigint DEFAULT NULL)
AS 'MODULE_PATHNAME', 'seqlocal_high_water_mark' LANGUAGE C;
COMMENT ON PROCEDURE seqlocal.high_water_mark IS
    'wait for, and return, an id up to which no more rows can commit';

CREATE FUNCTION seqlocal.advance(sequence regclass, value bigint) RETURNS bigint
AS 'MODULE_PATHNAME', 'seqlocal_advance' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.advance IS
    'make every new value lie beyond a given one';

CREATE FUNCTION seqlocal.advance_all(sequences regclass[], "values" bigint[])
RETURNS TABLE (sequence regclass, old_value bigint, new_value bigint)
AS 'MODULE_PATHNAME', 'seqlocal_advance_all' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.advance_all IS
    'advance many sequences, for catch_up';

CREATE FUNCTION seqlocal.sequence_position(
    sequence regclass, OUT last_value bigint, OUT is_called boolean)
AS 'MODULE_PATHNAME', 'seqlocal_sequence_position' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal.sequence_position IS
    'the position of a sequence, if this role may see it';

CREATE FUNCTION seqlocal.sequence_columns(sequence regclass)
RETURNS TABLE (relation regclass, attnum smallint, link text,
               min_value bigint, max_value bigint)
AS 'MODULE_PATHNAME', 'seqlocal_sequence_columns'
LANGUAGE C STABLE STRICT ROWS 2;
COMMENT ON FUNCTION seqlocal.sequence_columns IS
    'the columns that the values of a sequence end up in';


-- Monitoring

CREATE OR REPLACE VIEW seqlocal.sequences AS
    SELECT s.seqrelid::regclass AS sequence,
           coalesce(m.name, 'builtin') AS access_method,
           CASE WHEN p.is_called THEN p.last_value END AS last_value,
           CASE WHEN NOT p.is_called THEN 0.00
                ELSE round(100 * (CASE WHEN s.seqincrement > 0
                                       THEN p.last_value::numeric - s.seqmin
                                       ELSE s.seqmax::numeric - p.last_value
                                  END + 1)
                           / (s.seqmax::numeric - s.seqmin + 1), 2)
           END AS percent_used
    FROM pg_sequence s
         JOIN pg_class c ON c.oid = s.seqrelid
         LEFT JOIN pg_seclabel l
             ON l.objoid = c.oid AND l.classoid = 'pg_class'::regclass
                AND l.provider = 'seqlocal'
         LEFT JOIN seqlocal.access_methods m ON m.name = l.label,
         seqlocal.sequence_position(s.seqrelid) p
    WHERE NOT pg_is_other_temp_schema(c.relnamespace);

-- Users' views may depend on get_stats, so it keeps its columns.
CREATE FUNCTION seqlocal.get_counters(
    OUT sequence regclass, OUT served bigint, OUT refills bigint,
    OUT lost bigint, OUT returned bigint, OUT statements bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'seqlocal_get_stats' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.get_counters IS
    'the counters behind seqlocal.stats';
COMMENT ON FUNCTION seqlocal.get_stats IS
    'get_counters without its last column';

CREATE OR REPLACE VIEW seqlocal.stats AS
    SELECT s.seqrelid::regclass AS sequence,
           CASE WHEN v.visible THEN coalesce(n.served, 0) END AS served,
           CASE WHEN v.visible THEN coalesce(n.refills, 0) END AS refills,
           CASE WHEN v.visible THEN coalesce(n.lost, 0) END AS lost,
           CASE WHEN v.visible THEN coalesce(n.returned, 0) END AS returned,
           m.name AS access_method,
           CASE WHEN v.visible THEN coalesce(n.statements, 0) END AS statements
    FROM pg_sequence s
         JOIN pg_class c ON c.oid = s.seqrelid
         JOIN pg_seclabel l
             ON l.objoid = c.oid AND l.classoid = 'pg_class'::regclass
                AND l.provider = 'seqlocal'
         JOIN seqlocal.access_methods m
             ON m.name = l.label AND m.handler IS NOT NULL
         LEFT JOIN (SELECT sequence::oid, sum(served)::bigint,
                           sum(refills)::bigint, sum(lost)::bigint,
                           sum(returned)::bigint, sum(statements)::bigint
                    FROM seqlocal.get_counters() GROUP BY 1)
             AS n (relid, served, refills, lost, returned, statements)
             ON n.relid = s.seqrelid,
         LATERAL (SELECT has_sequence_privilege(s.seqrelid, 'SELECT, USAGE')
                         OR pg_has_role('pg_read_all_stats', 'USAGE'))
             AS v (visible)
    WHERE NOT pg_is_other_temp_schema(c.relnamespace);
COMMENT ON VIEW seqlocal.stats IS
    'activity of all backends on each sequence that has an access method';

-- Spelled out, so that default privileges make no difference.
GRANT EXECUTE ON FUNCTION
    seqlocal.snowflake_time, seqlocal.snowflake_node, seqlocal.snowflake_floor,
    seqlocal.set_schema_access_method(regnamespace, name, regclass[]),
    seqlocal.advance, seqlocal.advance_all, seqlocal.sequence_position,
    seqlocal.sequence_columns, seqlocal.get_counters
    TO PUBLIC;
GRANT EXECUTE ON PROCEDURE seqlocal.high_water_mark TO PUBLIC;

-- A new function must not give PUBLIC what was revoked on its older twin.
DO $$
DECLARE
    older regprocedure;
    newer regprocedure;
BEGIN
    FOR older, newer IN VALUES
        ('seqlocal.get_stats()', 'seqlocal.get_counters()'),
        ('seqlocal.set_schema_access_method(regnamespace, name)',
         'seqlocal.set_schema_access_method(regnamespace, name, regclass[])')
    LOOP
        IF NOT has_function_privilege('public', older, 'EXECUTE') THEN
            EXECUTE format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', newer);
            RAISE WARNING 'function % is not granted to PUBLIC', newer USING
                HINT = format('Grant it to the roles that may execute %s.', older);
        END IF;
    END LOOP;
END
$$;


-- Reading the columns that a sequence feeds
--
-- catch_up and health visit every table of a schema in one transaction, and
-- the server's lock table has room for only a few thousand locks.  So the
-- functions below learn what they can from the catalogs, which locks no table,
-- and open tables only inside a subtransaction that they roll back, which
-- releases its locks.  Raising SQLSTATE SL000 is how they roll it back.

-- The view seqlocal.sequences would not do: it reads every position, and so
-- waits for DDL on any sequence of any schema.
CREATE FUNCTION seqlocal.sequences_of(schema regnamespace)
RETURNS TABLE (sequence regclass, access_method name)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    methods text[] := ARRAY(SELECT name FROM seqlocal.access_methods);
BEGIN
    IF schema IS NOT NULL
       AND NOT EXISTS (SELECT FROM pg_namespace WHERE oid = schema) THEN
        RAISE invalid_schema_name USING
            MESSAGE = format('schema with OID %s does not exist', schema::oid);
    ELSIF pg_is_other_temp_schema(schema) THEN
        RAISE feature_not_supported USING
            MESSAGE = 'cannot access temporary sequences of other sessions';
    END IF;

    RETURN QUERY
    SELECT c.oid::regclass,
           coalesce((SELECT label::name FROM pg_seclabel
                     WHERE objoid = c.oid AND classoid = 'pg_class'::regclass
                       AND provider = 'seqlocal' AND label = ANY (methods)),
                    'builtin')
    FROM pg_class c
    WHERE c.relkind = 'S' AND NOT pg_is_other_temp_schema(c.relnamespace)
      AND (schema IS NULL OR c.relnamespace = schema)
    ORDER BY c.oid;
END
$$;
COMMENT ON FUNCTION seqlocal.sequences_of IS
    'internal: the sequences of a schema, or of all schemas for null';

-- A domain has its base type's output function and category.
CREATE FUNCTION seqlocal.column_kind(relation regclass, column_name name)
RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT CASE WHEN t.typoutput = 'numeric_out'::regproc THEN 'numeric'
                        WHEN t.typoutput = ANY ('{int2out, int4out, int8out,
                                                  float4out, float8out}'::regproc[])
                        THEN 'number'
                        WHEN t.typcategory = 'S' THEN 'text'
                   END
            FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
            WHERE a.attrelid = relation AND a.attname = column_name);
END
$$;
COMMENT ON FUNCTION seqlocal.column_kind IS
    'internal: whether a column holds numeric, another number, or text';

CREATE FUNCTION seqlocal.may_read(relation regclass, column_name name)
RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
                   WHERE c.oid = relation AND a.attname = column_name
                     AND has_schema_privilege(c.relnamespace, 'USAGE')
                     AND has_column_privilege(c.oid, a.attnum, 'SELECT'));
END
$$;
COMMENT ON FUNCTION seqlocal.may_read IS
    'internal: whether the role has the privileges to select a column';

CREATE FUNCTION seqlocal.has_index(relation regclass, column_name name,
                                   is_unique boolean DEFAULT false)
RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM pg_index i
             JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[0]
             JOIN pg_opclass o ON o.oid = i.indclass[0]
             JOIN pg_am m ON m.oid = o.opcmethod
        WHERE i.indrelid = relation AND a.attname = column_name
          AND i.indisvalid AND i.indpred IS NULL AND m.amname = 'btree'
          AND (i.indisunique AND i.indnkeyatts = 1 OR NOT is_unique));
END
$$;
COMMENT ON FUNCTION seqlocal.has_index IS
    'internal: whether a B-tree of all a table''s rows begins with a column';

-- A view is never read: it may hide rows, and it runs its owner's functions
-- with the reader's privileges.
CREATE FUNCTION seqlocal.column_obstacle(relation regclass, column_name name, link text)
RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT CASE WHEN link = 'derived'
                        THEN 'Its default is not a plain nextval of the sequence.'
                        WHEN c.relkind = 'v'
                        THEN 'It belongs to a view, which may hide rows.'
                        WHEN pg_is_other_temp_schema(c.relnamespace)
                        THEN 'It belongs to a temporary table of another session.'
                        WHEN seqlocal.column_kind(relation, column_name) IS NULL
                        THEN 'It holds neither numbers nor text.'
                   END
            FROM pg_class c WHERE c.oid = relation);
END
$$;
COMMENT ON FUNCTION seqlocal.column_obstacle IS
    'internal: why no role can compare a column with its sequence, or null';

-- Values also reach tables that have no default themselves: every partition
-- of a table that has it, and inheritance children that a trigger fills.
-- Partitions are read one by one, as there may be too many to lock at once.
-- But privileges are often granted on the partitioned table alone, and then it
-- is read in their place.  "parts" are the tables that a read covers.
--
-- OFFSET 0 makes the planner look each row up by index, not read a catalog.
CREATE FUNCTION seqlocal.columns_to_read(sequence regclass)
RETURNS TABLE (relation regclass, column_name name, parts regclass[], obstacle text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    WITH RECURSIVE fed (part, relkind, attname, link, root, depth) AS (
        SELECT c.oid, c.relkind, a.attname, f.link, c.oid, 0
        FROM seqlocal.sequence_columns(sequence) f,
             LATERAL (SELECT * FROM pg_class WHERE oid = f.relation OFFSET 0) c,
             LATERAL (SELECT * FROM pg_attribute
                      WHERE attrelid = f.relation AND attnum = f.attnum OFFSET 0) a
        WHERE f.link <> 'foreign key'
          AND (c.relkind IN ('r', 'p', 'f') OR a.atthasdef)
        UNION
        SELECT child.oid, child.relkind, fed.attname, fed.link,
               CASE WHEN child.relispartition THEN fed.root ELSE child.oid END,
               fed.depth + 1
        FROM fed,
             LATERAL (SELECT c.oid, c.relkind, c.relispartition
                      FROM pg_inherits i
                           JOIN pg_class c ON c.oid = i.inhrelid
                           JOIN pg_attribute a ON a.attrelid = c.oid
                      WHERE i.inhparent = fed.part AND a.attname = fed.attname
                        AND (c.relispartition
                             OR NOT a.atthasdef AND a.attidentity = '')
                      OFFSET 0) child
    ), stored AS (
        SELECT DISTINCT ON (part, attname, link) * FROM fed
        WHERE relkind <> 'p' ORDER BY part, attname, link, depth DESC
    ), sources AS (
        SELECT CASE WHEN bool_and(link = 'direct'
                                  AND seqlocal.may_read(part, attname)
                                  AND NOT row_security_active(part))
                         OVER (PARTITION BY root, attname, link)
                    THEN part ELSE root
               END AS source, *
        FROM stored
    )
    SELECT source::regclass, attname, array_agg(part::regclass),
           seqlocal.column_obstacle(source, attname, link)
    FROM sources GROUP BY source, attname, link ORDER BY source, attname, link;
END
$$;
COMMENT ON FUNCTION seqlocal.columns_to_read IS
    'internal: the columns that hold a sequence''s values, each once';

-- With row_security off, a query that a policy would filter fails instead.
CREATE FUNCTION seqlocal.read_furthest(relation regclass, column_name name,
                                       first bigint, last bigint, step bigint)
RETURNS numeric
AS 'MODULE_PATHNAME', 'seqlocal_read_furthest' LANGUAGE C STRICT
SET search_path = pg_catalog, pg_temp SET row_security = off
SET jit = off SET extra_float_digits = 1;
COMMENT ON FUNCTION seqlocal.read_furthest IS
    'internal: the query of furthest_value, planned as the table''s owner';

CREATE FUNCTION seqlocal.furthest_value(relation regclass, column_name name,
                                        first bigint, last bigint, step bigint)
RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    furthest numeric;
BEGIN
    BEGIN
        -- After an import, statistics may mislead the planner into a scan.
        IF seqlocal.column_kind(relation, column_name) <> 'text'
           AND seqlocal.has_index(relation, column_name) THEN
            SET LOCAL enable_seqscan = off;
        END IF;
        furthest := seqlocal.read_furthest(relation, column_name, first, last, step);
        RAISE SQLSTATE 'SL000';
    EXCEPTION WHEN SQLSTATE 'SL000' THEN
        NULL;
    END;
    RETURN CASE WHEN step > 0 THEN floor(furthest) ELSE ceil(furthest) END;
END
$$;
COMMENT ON FUNCTION seqlocal.furthest_value IS
    'internal: the last of first, first + step, ... last that a column holds';

-- A table that was rewritten after such a snapshot would look empty to it.
CREATE FUNCTION seqlocal.snapshot_is_fixed() RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT current_setting('transaction_isolation') IN ('repeatable read', 'serializable')
$$;
COMMENT ON FUNCTION seqlocal.snapshot_is_fixed IS
    'internal: whether the transaction reads with one snapshot throughout';


-- Finding sequences by name, where the catalogs record no dependency

-- Without a qualifier, the name depends on a search_path that is not known
-- here.  The schema of the object that uses it is the best guess, and failing
-- that, any.
CREATE FUNCTION seqlocal.relations_named(qualifier name, name name, home oid,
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
COMMENT ON FUNCTION seqlocal.relations_named IS
    'internal: the relations of some kinds that a name may mean';

-- Tries every identifier, and every string as it stands.  A text that calls
-- pg_get_serial_sequence names the sequence by its table.
CREATE FUNCTION seqlocal.sequences_in_text(source text, home oid)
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
    SELECT s FROM names, seqlocal.relations_named(qualifier, name, home, '{S}') s
    UNION
    SELECT d.objid
    FROM names, seqlocal.relations_named(qualifier, name, home, '{r, p}') t,
         LATERAL (SELECT classid, objid FROM pg_depend
                  WHERE refclassid = 'pg_class'::regclass AND refobjid = t OFFSET 0) d
    WHERE source ~* 'pg_get_serial_sequence' AND d.classid = 'pg_class'::regclass
      AND (SELECT relkind FROM pg_class WHERE oid = d.objid) = 'S';
END
$$;
COMMENT ON FUNCTION seqlocal.sequences_in_text IS
    'internal: the sequences that a piece of SQL may name';

-- Given no table, pg_get_expr takes no lock.  It needs one only for generated
-- columns, which cannot use a sequence.
CREATE FUNCTION seqlocal.default_texts()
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
COMMENT ON FUNCTION seqlocal.default_texts IS
    'internal: the text of every default of a column or domain';

-- nextval('name'::text) looks its sequence up at each call, so only OWNED BY
-- can tie it to the column.  If the name is computed, or is no sequence's, the
-- sequence is null and the default counts as part of its own schema.  There is a
-- cure only for a default that is nothing but the call, as editing the text of any
-- other could hit a part of a quoted name.
CREATE FUNCTION seqlocal.late_bound_defaults(schema regnamespace)
RETURNS TABLE (sequence regclass, object text, cure text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
    SELECT s.sequence, d.object,
           CASE WHEN s.candidates = 1 AND d.source = format('nextval(%s)', m.call[1])
                THEN format('%s SET DEFAULT nextval(%L::regclass);', d.alter_command,
                            s.sequence)
           END
    FROM seqlocal.default_texts() d
         CROSS JOIN regexp_match(
             d.source, 'nextval\((\((''(?:[^'']|'''')*'')::[\w ]+\)::regclass)\)')
             AS m (call)
         LEFT JOIN LATERAL (SELECT named, count(*) OVER ()
                            FROM seqlocal.sequences_in_text(m.call[2], d.home) named
                            WHERE m.call IS NOT NULL)
             AS s (sequence, candidates) ON true
         LEFT JOIN pg_class c ON c.oid = s.sequence
    WHERE d.source ~ '\mnextval\((?!''(?:[^'']|'''')*''::regclass\))'
      AND (schema IS NULL OR schema = coalesce(c.relnamespace, d.home))
      AND (s.sequence IS NULL
           OR NOT EXISTS (SELECT FROM seqlocal.sequence_columns(s.sequence) f
                          WHERE f.relation = d.relation AND f.attnum = d.attnum))
$$;
COMMENT ON FUNCTION seqlocal.late_bound_defaults IS
    'internal: defaults whose sequence the catalogs do not record';


-- Catching up

CREATE FUNCTION seqlocal.catch_up_target(sequence regclass) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    step bigint := (SELECT sign(seqincrement) FROM pg_sequence
                    WHERE seqrelid = sequence);
    fed record;
    furthest bigint[] := '{}';
BEGIN
    FOR fed IN SELECT * FROM seqlocal.columns_to_read(sequence) LOOP
        IF fed.obstacle IS NULL THEN
            furthest := furthest || seqlocal.furthest_value(
                fed.relation, fed.column_name,
                -9223372036854775808, 9223372036854775807, step);
        ELSE
            RAISE WARNING 'passing over column %.% of sequence %',
                fed.relation, quote_ident(fed.column_name), sequence
                USING DETAIL = fed.obstacle;
        END IF;
    END LOOP;
    IF NOT FOUND THEN
        RAISE NOTICE 'passing over sequence %, which feeds no known column', sequence;
    END IF;
    RETURN (SELECT CASE WHEN step > 0 THEN max(v) ELSE min(v) END
            FROM unnest(furthest) v);
END
$$;
COMMENT ON FUNCTION seqlocal.catch_up_target IS
    'internal: the furthest value in the columns that a sequence feeds';

-- Moving a sequence cannot be rolled back, so everything is read before
-- anything moves.  Sequences that are already far enough are passed on too: a
-- backend may hold a block that imported rows lie in.
CREATE FUNCTION seqlocal.catch_up(schema regnamespace)
RETURNS TABLE (sequence regclass, old_value bigint, new_value bigint)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    sequences regclass[];
    targets bigint[];
    late record;
BEGIN
    IF schema IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'schema must not be null';
    ELSIF current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING
            MESSAGE = 'cannot execute catch_up() in a read-only transaction';
    ELSIF seqlocal.snapshot_is_fixed() THEN
        RAISE invalid_transaction_state USING
            MESSAGE = 'cannot execute catch_up() with a fixed snapshot',
            HINT = 'Use isolation level READ COMMITTED.';
    END IF;

    SELECT coalesce(array_agg(s.sequence), '{}'), coalesce(array_agg(target), '{}')
    INTO sequences, targets
    FROM seqlocal.sequences_of(schema) s, seqlocal.catch_up_target(s.sequence) target
    WHERE target IS NOT NULL;

    FOR late IN SELECT * FROM seqlocal.late_bound_defaults(schema) LOOP
        RAISE WARNING 'passing over %', late.object USING
            DETAIL = 'It looks its sequence up by name at each call.',
            HINT = coalesce(late.cure, 'Use seqlocal.advance on that sequence.');
    END LOOP;

    RETURN QUERY SELECT * FROM seqlocal.advance_all(sequences, targets);
END
$$;
COMMENT ON FUNCTION seqlocal.catch_up IS
    'advance every sequence in a schema past the columns that it feeds';


-- Health: each check returns a row for each problem that it finds

CREATE FUNCTION seqlocal.next_in_line(sequence regclass) RETURNS numeric
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT p.last_value::numeric
                   + CASE WHEN p.is_called THEN s.seqincrement ELSE 0 END
            FROM pg_sequence s, seqlocal.sequence_position(sequence) p
            WHERE s.seqrelid = sequence);
END
$$;
COMMENT ON FUNCTION seqlocal.next_in_line IS
    'internal: the value after a sequence''s position, even if past its limit';

-- Null if the sequence has run out.  A snowflake sequence passes over the ids
-- that are older than the clock.
CREATE FUNCTION seqlocal.next_to_issue(sequence regclass, access_method name)
RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    next numeric := seqlocal.next_in_line(sequence);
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
COMMENT ON FUNCTION seqlocal.next_to_issue IS
    'internal: the first value that a sequence can still issue';

-- An index on text is of no help, as it is not in the order of the numbers.
CREATE FUNCTION seqlocal.needs_long_scan(relation regclass, column_name name)
RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF (SELECT relkind FROM pg_class WHERE oid = relation) = 'f' THEN
        RETURN true;
    END IF;
    RETURN pg_relation_size(relation) > pg_size_bytes('8 MB')
           AND (seqlocal.column_kind(relation, column_name) = 'text'
                OR NOT seqlocal.has_index(relation, column_name));
END
$$;
COMMENT ON FUNCTION seqlocal.needs_long_scan IS
    'internal: whether finding a column''s furthest value may take long';

-- No cure is offered for row security, which is there for a reason.
CREATE FUNCTION seqlocal.reason_to_skip(sequence regclass, relation regclass,
                                        column_name name, parts regclass[],
                                        scan boolean, OUT reason text, OUT cure text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT seqlocal.may_read(relation, column_name) THEN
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
                               WHERE seqlocal.needs_long_scan(part, column_name)) THEN
        reason := 'It would take a scan of a large or foreign table.';
        SELECT format('SELECT * FROM seqlocal.health(%L, scan => true);',
                      relnamespace::regnamespace)
        INTO cure FROM pg_class WHERE oid = sequence;
    END IF;
END
$$;
COMMENT ON FUNCTION seqlocal.reason_to_skip IS
    'internal: why this call of health does not read a column, or null';

-- Only a value that the sequence has yet to issue can collide, which leaves
-- out other writers' values: those between its steps, or past its limit.  A
-- sequence that cycles is meant to repeat, unless a unique index forbids it.
CREATE FUNCTION seqlocal.check_columns(sequence regclass, access_method name,
                                       scan boolean)
RETURNS TABLE (problem text, detail text, cure text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    next bigint := seqlocal.next_to_issue(sequence, access_method);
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
               FROM seqlocal.columns_to_read(sequence) WHERE next IS NOT NULL LOOP
        CONTINUE WHEN options.seqcycle
                  AND NOT seqlocal.has_index(fed.relation, fed.column_name, true);
        SELECT fed.obstacle, NULL, NULL INTO reason, cure, value;
        BEGIN
            IF reason IS NULL THEN
                SELECT * INTO reason, cure FROM seqlocal.reason_to_skip(
                    sequence, fed.relation, fed.column_name, fed.parts, scan);
            END IF;
            IF reason IS NULL THEN
                value := seqlocal.furthest_value(fed.relation, fed.column_name,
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
    next := seqlocal.next_to_issue(sequence, access_method);
    IF (furthest - next) * options.direction >= 0 THEN
        RETURN QUERY SELECT 'behind_column',
            format('The next value is %s, but column %s already holds %s.',
                   next, holder, furthest),
            format('SELECT seqlocal.advance(%L, %s);', sequence, furthest);
    END IF;
END
$$;
COMMENT ON FUNCTION seqlocal.check_columns IS
    'internal: health''s check for behind_column';

-- An inherited column can be altered only where it comes from.  A column that
-- leaves a domain would lose the domain's default and NOT NULL with it.
CREATE FUNCTION seqlocal.widening_commands(relation regclass, column_name name)
RETURNS SETOF text
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT seqlocal.widening_commands(i.inhparent, column_name)
    FROM pg_inherits i JOIN pg_attribute a ON a.attrelid = i.inhparent
    WHERE i.inhrelid = relation AND a.attname = column_name;
    IF FOUND THEN
        RETURN;
    END IF;

    RETURN QUERY
    SELECT concat(
        format('ALTER TABLE %s ALTER COLUMN %I TYPE %s', relation, column_name,
               replace(coalesce(seqlocal.column_kind(relation, column_name), 'number'),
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
COMMENT ON FUNCTION seqlocal.widening_commands IS
    'internal: the commands that make a column hold any bigint';

CREATE FUNCTION seqlocal.percent_behind(next numeric, low numeric, high numeric)
RETURNS numeric
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN CASE WHEN next > high THEN 100
                WHEN next <= low THEN 0
                ELSE 100 * (next - low) / (high - low + 1) END;
END
$$;
COMMENT ON FUNCTION seqlocal.percent_behind IS
    'internal: the share of a range that an ascending sequence has passed';

-- A column's range ends where its type's does, and begins no earlier than the
-- sequence's.  A sequence that cycles never runs out, but it can still outgrow
-- a column.
CREATE FUNCTION seqlocal.ranges_of(sequence regclass)
RETURNS TABLE (relation regclass, attnum smallint, last bigint, percent numeric)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    next numeric := seqlocal.next_in_line(sequence);
BEGIN
    RETURN QUERY
    SELECT r.relation, r.attnum, CASE WHEN seqincrement > 0 THEN high ELSE low END,
           CASE WHEN seqincrement > 0
                THEN seqlocal.percent_behind(next, greatest(low, seqmin), high)
                ELSE seqlocal.percent_behind(-next, -least(high, seqmax)::numeric,
                                             -low::numeric)
           END
    FROM pg_sequence,
         LATERAL (SELECT sequence, NULL, seqmin, seqmax WHERE NOT seqcycle
                  UNION ALL
                  SELECT f.relation, f.attnum, min_value, max_value
                  FROM seqlocal.sequence_columns(sequence) f
                  WHERE link <> 'derived'
                    AND (NOT seqcycle OR CASE WHEN seqincrement > 0
                                              THEN max_value < seqmax
                                              ELSE min_value > seqmin END))
             AS r (relation, attnum, low, high)
    WHERE seqrelid = sequence;
END
$$;
COMMENT ON FUNCTION seqlocal.ranges_of IS
    'internal: how much a sequence has used of its own range and of each column';

-- The cure widens everything that is over the threshold, or the next narrowest
-- would take the place of the narrowest.  There is no cure for a range that
-- already ends where bigint does, nor for a partition key, whose type cannot be
-- changed.  A cast in a default would outlast the widening, and has to go too.
CREATE FUNCTION seqlocal.check_range(sequence regclass)
RETURNS TABLE (problem text, detail text, cure text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    WITH tight AS (
        SELECT r.*, a.attname, a.attgenerated
        FROM seqlocal.ranges_of(sequence) r
             LEFT JOIN LATERAL (SELECT * FROM pg_attribute
                                WHERE attrelid = r.relation AND attnum = r.attnum
                                OFFSET 0) a ON true
        WHERE percent > 75
    ), commands (comes_last, command) AS (
        SELECT false, seqlocal.widening_commands(relation, attname)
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
COMMENT ON FUNCTION seqlocal.check_range IS
    'internal: health''s check for nearly_exhausted';

CREATE FUNCTION seqlocal.switch_command(sequence regclass, access_method name)
RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('ALTER SEQUENCE %s SET ACCESS METHOD %I;', sequence, access_method)
$$;
COMMENT ON FUNCTION seqlocal.switch_command IS
    'internal: the command that switches a sequence';

-- A guessed node id could be another node's, so that cure leaves it to a psql
-- variable, and fails unless somebody has chosen one.  It sets the id for the
-- server, because a dump would carry a database's setting to other nodes.
CREATE FUNCTION seqlocal.check_node(sequence regclass)
RETURNS TABLE (problem text, detail text, cure text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    own integer := nullif(current_setting('seqlocal.node_id'), '');
    node integer := (SELECT seqlocal.snowflake_node(last_value)
                     FROM seqlocal.sequence_position(sequence) WHERE last_value >= 0);
    options record;
BEGIN
    SELECT seqincrement, seqcycle INTO options FROM pg_sequence WHERE seqrelid = sequence;
    problem := 'wrong_node';
    cure := seqlocal.switch_command(sequence, 'snowflake');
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
COMMENT ON FUNCTION seqlocal.check_node IS
    'internal: health''s check for wrong_node';

-- On a seqlocal sequence, a CACHE of seqlocal.max_block or more is a way to ask
-- for larger blocks.  Outside methods may give CACHE any meaning.
CREATE FUNCTION seqlocal.check_cache(sequence regclass, access_method name)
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
COMMENT ON FUNCTION seqlocal.check_cache IS
    'internal: health''s check for cache_limits_blocks';

-- pg_dump treats an identity column's sequence as part of its table.
CREATE FUNCTION seqlocal.check_dumped(sequence regclass, access_method name)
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
           seqlocal.switch_command(sequence, 'builtin')
    FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid
    WHERE d.classid = 'pg_class'::regclass AND d.deptype = 'e'
      AND d.objid = coalesce(identity_of, sequence);
END
$$;
COMMENT ON FUNCTION seqlocal.check_dumped IS
    'internal: health''s check for not_dumped';

CREATE FUNCTION seqlocal.check_sequence(sequence regclass, access_method name,
                                        scan boolean)
RETURNS TABLE (problem text, detail text, cure text)
LANGUAGE plpgsql ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF seqlocal.next_in_line(sequence) IS NOT NULL THEN
        RETURN QUERY SELECT * FROM seqlocal.check_columns(sequence, access_method, scan);
        RETURN QUERY SELECT * FROM seqlocal.check_range(sequence);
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
        RETURN QUERY SELECT * FROM seqlocal.check_node(sequence);
    END IF;
    IF access_method <> 'builtin' THEN
        RETURN QUERY SELECT * FROM seqlocal.check_cache(sequence, access_method);
        RETURN QUERY SELECT * FROM seqlocal.check_dumped(sequence, access_method);
    END IF;
EXCEPTION WHEN lock_not_available THEN
    RETURN QUERY SELECT 'not_checked', 'Another transaction has it locked.', NULL;
END
$$;
COMMENT ON FUNCTION seqlocal.check_sequence IS
    'internal: all of health''s checks that look at one sequence';


-- Health: the search for code that needs an ordered sequence

-- Printing a view or a BEGIN ATOMIC body locks the tables that it reads.  The
-- result is null if that fails, as it does at lock_timeout.
CREATE FUNCTION seqlocal.printed_definition(catalog regclass, object oid) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET quote_all_identifiers = off AS $$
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
COMMENT ON FUNCTION seqlocal.printed_definition IS
    'internal: the text of a view or function body, keeping no lock';

-- Parsed definitions are sifted before they are printed, so that only those
-- that use a sequence wait for their tables' locks.
CREATE FUNCTION seqlocal.texts_to_search()
RETURNS TABLE (object text, home oid, is_function boolean, source text)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH schemas AS (
        SELECT oid FROM pg_namespace
        WHERE nspname NOT IN ('pg_catalog', 'information_schema', 'seqlocal')
    ), sieve (pattern) AS (
        SELECT format('last_value|:funcid (%s|%s|%s) ', 'nextval'::regproc::oid,
                      'currval'::regproc::oid, 'pg_sequence_last_value'::regproc::oid)
    )
    SELECT 'function ' || p.oid::regprocedure, p.pronamespace, true,
           CASE WHEN p.prosqlbody IS NULL THEN p.prosrc
                ELSE seqlocal.printed_definition('pg_proc', p.oid) END
    FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
    WHERE p.pronamespace IN (TABLE schemas) AND l.lanname NOT IN ('c', 'internal')
      AND coalesce(p.prosqlbody::text COLLATE "C" ~ (TABLE sieve), true)
    UNION ALL
    SELECT 'view ' || c.oid::regclass, c.relnamespace, false,
           seqlocal.printed_definition('pg_class', c.oid)
    FROM pg_rewrite r JOIN pg_class c ON c.oid = r.ev_class
    WHERE c.relnamespace IN (TABLE schemas) AND r.rulename = '_RETURN'
      AND r.ev_action::text COLLATE "C" ~ (TABLE sieve)
    UNION ALL
    SELECT object, home, false, source FROM seqlocal.default_texts()
$$;
COMMENT ON FUNCTION seqlocal.texts_to_search IS
    'internal: the text of functions, views and defaults; null if unreadable';

-- Low bits are taken by %, &, mod() or a cast to bit, from the call itself or
-- from a variable that it was assigned to.  A % elsewhere in the text does not
-- count, or every bulk load that commits each thousandth row would.  last_value
-- followed by a parenthesis is the window function.  The excerpt is the part of
-- the text that should name the sequence.
CREATE FUNCTION seqlocal.order_uses(source text)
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
COMMENT ON FUNCTION seqlocal.order_uses IS
    'internal: where a piece of SQL uses a sequence''s last_value or low bits';

-- Each text is searched once, whatever the number of sequences.  A function
-- that names no sequence may be handed any.
CREATE FUNCTION seqlocal.check_texts(sequences regclass[])
RETURNS TABLE (sequence regclass, problem text, detail text, cure text)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH texts AS MATERIALIZED (
        SELECT * FROM seqlocal.texts_to_search()
    ), uses AS MATERIALIZED (
        SELECT DISTINCT object, is_function, use, named
        FROM texts CROSS JOIN seqlocal.order_uses(source)
             LEFT JOIN seqlocal.sequences_in_text(excerpt, home) named ON true
    )
    SELECT named, 'needs_ordered',
           format('A text search suggests that %s uses its %s.', object, use),
           seqlocal.switch_command(named, 'ordered')
    FROM uses WHERE named IN (SELECT unnest(sequences))
    UNION ALL
    SELECT NULL, 'not_checked',
           format('A text search suggests that %s uses the %s of a sequence, '
                  'but not of which.', object, use), NULL
    FROM uses WHERE named IS NULL AND is_function
    UNION ALL
    SELECT NULL, 'not_checked', format('The text of %s could not be read.', object), NULL
    FROM texts WHERE source IS NULL
$$;
COMMENT ON FUNCTION seqlocal.check_texts IS
    'internal: health''s check for needs_ordered';

-- The catalogs do not say where the values go if a trigger draws them, or a
-- function that a default calls.
CREATE FUNCTION seqlocal.check_indirect()
RETURNS TABLE (sequence regclass, problem text, detail text, cure text)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH fillers AS MATERIALIZED (
        SELECT oid, pronamespace AS home,
               CASE WHEN prosqlbody IS NULL THEN prosrc
                    ELSE seqlocal.printed_definition('pg_proc', oid) END AS source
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
         seqlocal.sequences_in_text(source, home) named
    GROUP BY named
    HAVING NOT EXISTS (SELECT FROM seqlocal.sequence_columns(named))
$$;
COMMENT ON FUNCTION seqlocal.check_indirect IS
    'internal: health''s check for sequences whose columns are unknown';

CREATE FUNCTION seqlocal.health(schema regnamespace DEFAULT NULL,
                                scan boolean DEFAULT false)
RETURNS TABLE (sequence regclass, problem text, detail text, cure text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF scan IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'scan must not be null';
    END IF;

    RETURN QUERY
    WITH sequences AS (
        SELECT * FROM seqlocal.sequences_of(schema)
    ), findings AS (
        SELECT s.sequence, f.*
        FROM sequences s, seqlocal.check_sequence(s.sequence, s.access_method, scan) f
        UNION ALL
        SELECT f.*
        FROM (SELECT array_agg(s.sequence) FROM sequences s
              WHERE s.access_method = 'seqlocal' HAVING count(*) > 0) AS b (with_blocks),
             seqlocal.check_texts(with_blocks) f
        UNION ALL
        SELECT d.sequence, 'not_checked',
               format('Nothing ties %s to a sequence, which it looks up by name '
                      'at each call.', d.object), d.cure
        FROM seqlocal.late_bound_defaults(schema) d
        UNION ALL
        SELECT f.* FROM seqlocal.check_indirect() f
        WHERE f.sequence IN (SELECT s.sequence FROM sequences s)
        UNION ALL
        SELECT NULL, 'not_checked',
               'This transaction''s snapshot may miss rows. Use READ COMMITTED.', NULL
        WHERE seqlocal.snapshot_is_fixed()
    )
    SELECT * FROM findings f
    ORDER BY f.sequence::text COLLATE "C", f.problem COLLATE "C", f.detail COLLATE "C";
END
$$;
COMMENT ON FUNCTION seqlocal.health IS
    'what is wrong with the sequences of a schema, or of all, and the cures';

-- All of these run with their caller's privileges.
GRANT EXECUTE ON FUNCTION
    seqlocal.catch_up, seqlocal.health,
    seqlocal.sequences_of, seqlocal.column_kind, seqlocal.may_read,
    seqlocal.column_obstacle, seqlocal.columns_to_read,
    seqlocal.read_furthest, seqlocal.furthest_value, seqlocal.snapshot_is_fixed,
    seqlocal.relations_named, seqlocal.sequences_in_text, seqlocal.default_texts,
    seqlocal.late_bound_defaults, seqlocal.catch_up_target,
    seqlocal.next_in_line, seqlocal.next_to_issue, seqlocal.has_index,
    seqlocal.needs_long_scan, seqlocal.reason_to_skip, seqlocal.check_columns,
    seqlocal.widening_commands, seqlocal.percent_behind, seqlocal.ranges_of,
    seqlocal.check_range, seqlocal.switch_command, seqlocal.check_node,
    seqlocal.check_cache, seqlocal.check_dumped, seqlocal.check_sequence,
    seqlocal.printed_definition, seqlocal.texts_to_search, seqlocal.order_uses,
    seqlocal.check_texts, seqlocal.check_indirect
    TO PUBLIC;
