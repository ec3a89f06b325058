-- The ordered access method; see method.c

CREATE FUNCTION seqlocal.ordered_handler(internal)
RETURNS seqlocal.sequence_am_handler
AS 'MODULE_PATHNAME', 'seqlocal_ordered_handler' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal.ordered_handler IS
    'handler of the ordered sequence access method';
