-- The seqlocal access method; see method.c

CREATE FUNCTION seqlocal.seqlocal_handler(internal)
RETURNS seqlocal.sequence_am_handler
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal.seqlocal_handler IS
    'handler of the seqlocal sequence access method';
