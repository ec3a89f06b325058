-- What plans call in place of the server's functions; see targets.c.  None can
-- be called from SQL.

CREATE FUNCTION seqlocal_internal.routed_nextval(regclass) RETURNS bigint
AS 'MODULE_PATHNAME', 'seqlocal_routed_nextval' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal_internal.routed_nextval IS 'stands for nextval in plans';

CREATE FUNCTION seqlocal_internal.routed_setval(regclass, bigint) RETURNS bigint
AS 'MODULE_PATHNAME', 'seqlocal_routed_setval' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal_internal.routed_setval(regclass, bigint) IS
    'stands for setval in plans';

CREATE FUNCTION seqlocal_internal.routed_setval(regclass, bigint, boolean) RETURNS bigint
AS 'MODULE_PATHNAME', 'seqlocal_routed_setval' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal_internal.routed_setval(regclass, bigint, boolean) IS
    'stands for setval in plans';

CREATE FUNCTION seqlocal_internal.routed_identity2(regclass, internal) RETURNS smallint
AS 'MODULE_PATHNAME', 'seqlocal_routed_identity2' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.routed_identity2 IS
    'stands for the default of a smallint identity column in plans';

CREATE FUNCTION seqlocal_internal.routed_identity4(regclass, internal) RETURNS integer
AS 'MODULE_PATHNAME', 'seqlocal_routed_identity4' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.routed_identity4 IS
    'stands for the default of an integer identity column in plans';

CREATE FUNCTION seqlocal_internal.routed_identity8(regclass, internal) RETURNS bigint
AS 'MODULE_PATHNAME', 'seqlocal_routed_identity8' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.routed_identity8 IS
    'stands for the default of a bigint identity column in plans';

CREATE FUNCTION seqlocal_internal.routed_argument(integer, anyelement) RETURNS anyelement
AS 'MODULE_PATHNAME', 'seqlocal_routed_argument' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.routed_argument IS
    'stands for an argument of EXECUTE that calls a sequence function';
