-- Numbers within a scope; see next_in.c

CREATE FUNCTION seqlocal.next_in(sequence regclass, scope text) RETURNS bigint
AS 'MODULE_PATHNAME', 'seqlocal_next_in' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.next_in IS 'the next number of a sequence within a scope';

CREATE FUNCTION seqlocal.advance(sequence regclass, value bigint, scope text) RETURNS bigint
AS 'MODULE_PATHNAME', 'seqlocal_advance_in' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.advance(regclass, bigint, text) IS
    'make the next number within a scope lie beyond a value';

CREATE FUNCTION seqlocal.restart_scope(sequence regclass, scope text) RETURNS void
AS 'MODULE_PATHNAME', 'seqlocal_restart_scope' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.restart_scope IS
    'remove the counter of a scope, which then goes on from its rows or starts over';

CREATE FUNCTION seqlocal_internal.counters()
RETURNS TABLE (sequence regclass, scope text, last_value bigint)
AS 'MODULE_PATHNAME', 'seqlocal_counters' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.counters IS 'the rows of seqlocal.counters';

CREATE VIEW seqlocal.counters AS SELECT * FROM seqlocal_internal.counters();
COMMENT ON VIEW seqlocal.counters IS 'the last committed number in each scope';
