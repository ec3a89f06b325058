-- Reading the columns that a sequence feeds
--
-- catch_up and health visit every table of a schema in one transaction, and
-- the server's lock table has room for only a few thousand locks.  So the
-- functions below learn what they can from the catalogs, which locks no table,
-- and open tables only inside a subtransaction that they roll back, which
-- releases its locks.  Raising SQLSTATE SL000 is how they roll it back.

-- The view seqlocal.sequences would not do: it reads every position, and so
-- waits for DDL on any sequence of any schema.
CREATE FUNCTION seqlocal_internal.sequences_of(schema regnamespace)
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
COMMENT ON FUNCTION seqlocal_internal.sequences_of IS
    'the sequences of a schema, or of all schemas for null';

-- A domain has its base type's output function and category.
CREATE FUNCTION seqlocal_internal.column_kind(relation regclass, column_name name)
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
COMMENT ON FUNCTION seqlocal_internal.column_kind IS
    'whether a column holds numeric, another number, or text';

CREATE FUNCTION seqlocal_internal.may_read(relation regclass, column_name name)
RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
                   WHERE c.oid = relation AND a.attname = column_name
                     AND has_schema_privilege(c.relnamespace, 'USAGE')
                     AND has_column_privilege(c.oid, a.attnum, 'SELECT'));
END
$$;
COMMENT ON FUNCTION seqlocal_internal.may_read IS
    'whether the role has the privileges to select a column';

CREATE FUNCTION seqlocal_internal.has_index(relation regclass, column_name name,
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
COMMENT ON FUNCTION seqlocal_internal.has_index IS
    'whether a B-tree of all a table''s rows begins with a column';

-- A view is never read: it may hide rows, and it runs its owner's functions
-- with the reader's privileges.
CREATE FUNCTION seqlocal_internal.column_obstacle(relation regclass, column_name name, link text)
RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT CASE WHEN link = 'derived'
                        THEN 'Its default is not a plain nextval of the sequence.'
                        WHEN c.relkind = 'v'
                        THEN 'It belongs to a view, which may hide rows.'
                        WHEN pg_is_other_temp_schema(c.relnamespace)
                        THEN 'It belongs to a temporary table of another session.'
                        WHEN seqlocal_internal.column_kind(relation, column_name) IS NULL
                        THEN 'It holds neither numbers nor text.'
                   END
            FROM pg_class c WHERE c.oid = relation);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.column_obstacle IS
    'why no role can compare a column with its sequence, or null';

-- Values also reach tables that have no default themselves: every partition
-- of a table that has it, and inheritance children that a trigger fills.
-- Partitions are read one by one, as there may be too many to lock at once.
-- But privileges are often granted on the partitioned table alone, and then it
-- is read in their place.  "parts" are the tables that a read covers.
--
-- OFFSET 0 makes the planner look each row up by index, not read a catalog.
CREATE FUNCTION seqlocal_internal.columns_to_read(sequence regclass)
RETURNS TABLE (relation regclass, column_name name, parts regclass[], obstacle text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    WITH RECURSIVE fed (part, relkind, attname, link, root, depth) AS (
        SELECT c.oid, c.relkind, a.attname, f.link, c.oid, 0
        FROM seqlocal_internal.sequence_columns(sequence) f,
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
                                  AND seqlocal_internal.may_read(part, attname)
                                  AND NOT row_security_active(part))
                         OVER (PARTITION BY root, attname, link)
                    THEN part ELSE root
               END AS source, *
        FROM stored
    )
    SELECT source::regclass, attname, array_agg(part::regclass),
           seqlocal_internal.column_obstacle(source, attname, link)
    FROM sources GROUP BY source, attname, link ORDER BY source, attname, link;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.columns_to_read IS
    'the columns that hold a sequence''s values, each once';

-- With row_security off, a query that a policy would filter fails instead.
CREATE FUNCTION seqlocal_internal.read_furthest(relation regclass, column_name name,
                                       first bigint, last bigint, step bigint)
RETURNS numeric
AS 'MODULE_PATHNAME', 'seqlocal_read_furthest' LANGUAGE C STRICT
SET search_path = pg_catalog, pg_temp SET row_security = off
SET jit = off SET extra_float_digits = 1;
COMMENT ON FUNCTION seqlocal_internal.read_furthest IS
    'the query of furthest_value, planned as the table''s owner';

CREATE FUNCTION seqlocal_internal.furthest_value(relation regclass, column_name name,
                                        first bigint, last bigint, step bigint)
RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    furthest numeric;
BEGIN
    BEGIN
        -- After an import, statistics may mislead the planner into a scan.
        IF seqlocal_internal.column_kind(relation, column_name) <> 'text'
           AND seqlocal_internal.has_index(relation, column_name) THEN
            SET LOCAL enable_seqscan = off;
        END IF;
        furthest := seqlocal_internal.read_furthest(relation, column_name, first, last, step);
        RAISE SQLSTATE 'SL000';
    EXCEPTION WHEN SQLSTATE 'SL000' THEN
        NULL;
    END;
    RETURN CASE WHEN step > 0 THEN floor(furthest) ELSE ceil(furthest) END;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.furthest_value IS
    'the last of first, first + step, ... last that a column holds';

-- A table that was rewritten after such a snapshot would look empty to it.
CREATE FUNCTION seqlocal_internal.snapshot_is_fixed() RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT current_setting('transaction_isolation') IN ('repeatable read', 'serializable')
$$;
COMMENT ON FUNCTION seqlocal_internal.snapshot_is_fixed IS
    'whether the transaction reads with one snapshot throughout';
