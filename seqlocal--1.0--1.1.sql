\echo Use "ALTER EXTENSION seqlocal UPDATE TO '1.1'" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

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
