-- The gapless access method; see method.c

CREATE FUNCTION seqlocal.gapless_handler(internal) RETURNS seqlocal.sequence_am_handler
AS 'MODULE_PATHNAME', 'seqlocal_gapless_handler' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal.gapless_handler IS
    'handler of the gapless sequence access method';

-- Ties the tables of counters that were restored before the extension; see link.c
CREATE FUNCTION seqlocal_internal.adopt_tables() RETURNS void
AS 'MODULE_PATHNAME', 'seqlocal_adopt_tables' LANGUAGE C;
SELECT seqlocal_internal.adopt_tables();
DROP FUNCTION seqlocal_internal.adopt_tables;
