-- A setval that only goes forward; see advance.c

CREATE FUNCTION seqlocal.advance(sequence regclass, value bigint) RETURNS bigint
AS 'MODULE_PATHNAME', 'seqlocal_advance' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.advance(regclass, bigint) IS
    'make every new value lie beyond a given one';
