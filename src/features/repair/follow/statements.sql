-- What a plan calls for each explicit id that it stores; see plans.c

CREATE FUNCTION seqlocal_internal.routed_id(oid, "any") RETURNS boolean
AS 'MODULE_PATHNAME', 'seqlocal_routed_id' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.routed_id IS
    'tells a sequence of an id that a plan has stored';
