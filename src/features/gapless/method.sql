-- The gapless access method; see method.c

CREATE FUNCTION seqlocal.gapless_handler(internal) RETURNS seqlocal.sequence_am_handler
AS 'MODULE_PATHNAME', 'seqlocal_gapless_handler' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal.gapless_handler IS
    'handler of the gapless sequence access method';
