-- Taking many values in one step; see reserve.c

CREATE FUNCTION seqlocal.reserve(sequence regclass, n bigint,
                                 OUT first_value bigint, OUT last_value bigint)
AS 'MODULE_PATHNAME', 'seqlocal_reserve' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal.reserve IS 'take n consecutive values in one step';
