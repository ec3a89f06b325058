-- What health and catch_up ask the library; see inspect.c

CREATE FUNCTION seqlocal_internal.sequences_of(schema regnamespace)
RETURNS TABLE (sequence regclass, inexact_last_value boolean, sparse_low_bits boolean,
               corrects boolean)
AS 'MODULE_PATHNAME', 'seqlocal_sequences_of' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.sequences_of IS
    'the sequences of a schema, or of all for null, with their methods'' traits';

CREATE FUNCTION seqlocal_internal.is_drop_in(method name) RETURNS boolean
AS 'MODULE_PATHNAME', 'seqlocal_is_drop_in' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal_internal.is_drop_in IS
    'whether a method''s traits are all those of a builtin sequence';

CREATE FUNCTION seqlocal_internal.sequence_columns(sequence regclass)
RETURNS TABLE (relation regclass, attnum smallint, link text,
               min_value bigint, max_value bigint)
AS 'MODULE_PATHNAME', 'seqlocal_sequence_columns'
LANGUAGE C STABLE STRICT ROWS 2;
COMMENT ON FUNCTION seqlocal_internal.sequence_columns IS
    'the columns that the values of a sequence end up in';
