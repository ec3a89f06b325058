-- Proof that no number is missing; see audit.c

CREATE FUNCTION seqlocal.audit(sequence regclass)
RETURNS TABLE (scope text, first_number bigint, last_number bigint, row_count bigint,
               counter bigint, missing int8multirange, repeated int8multirange)
AS 'MODULE_PATHNAME', 'seqlocal_audit' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.audit IS
    'the numbers that are missing or repeated in each scope of a gapless sequence';
