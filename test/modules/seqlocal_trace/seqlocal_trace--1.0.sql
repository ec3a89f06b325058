\echo Use "CREATE EXTENSION seqlocal_trace" to load this file. \quit

CREATE FUNCTION trace_handler(internal) RETURNS seqlocal.sequence_am_handler
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION picky_handler(internal) RETURNS seqlocal.sequence_am_handler
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION listening_handler(internal) RETURNS seqlocal.sequence_am_handler
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION old_handler(internal) RETURNS seqlocal.sequence_am_handler
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION future_handler(internal) RETURNS seqlocal.sequence_am_handler
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION incomplete_handler(internal) RETURNS seqlocal.sequence_am_handler
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
