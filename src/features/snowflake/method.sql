-- The snowflake access method, and the parts of its ids; see method.c and id.c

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
