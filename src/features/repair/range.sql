-- How much of its range each sequence has used; see range.c

CREATE FUNCTION seqlocal_internal.metrics()
RETURNS TABLE (sequence regclass, access_method name, values_left numeric,
               percent_used numeric, limited_by text)
AS 'MODULE_PATHNAME', 'seqlocal_metrics' LANGUAGE C SET quote_all_identifiers = off;
COMMENT ON FUNCTION seqlocal_internal.metrics IS 'the rows of seqlocal.metrics';

CREATE VIEW seqlocal.metrics AS SELECT * FROM seqlocal_internal.metrics();
COMMENT ON VIEW seqlocal.metrics IS
    'how far each sequence is from the tightest of its limits';
