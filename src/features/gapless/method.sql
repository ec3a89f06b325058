-- The gapless access method; see gapless.c

CREATE FUNCTION seqlocal.gapless_handler(internal) RETURNS seqlocal.sequence_am_handler
AS 'MODULE_PATHNAME', 'seqlocal_gapless_handler' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal.gapless_handler IS
    'handler of the gapless sequence access method';

-- An update does not take this from the control file.
COMMENT ON EXTENSION seqlocal IS
    'sequence access methods: ordered, seqlocal, snowflake and gapless';
