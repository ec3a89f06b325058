-- An id up to which no more rows will appear; see mark.c

CREATE PROCEDURE seqlocal.high_water_mark(sequence regclass,
                                          INOUT mark bigint DEFAULT NULL)
AS 'MODULE_PATHNAME', 'seqlocal_high_water_mark' LANGUAGE C;
COMMENT ON PROCEDURE seqlocal.high_water_mark IS
    'wait for, and return, an id up to which no more rows can commit';
