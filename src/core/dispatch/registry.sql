-- Which access methods exist; see registry.c

CREATE TYPE seqlocal.sequence_am_handler;

CREATE FUNCTION seqlocal_internal.sequence_am_handler_in(cstring)
RETURNS seqlocal.sequence_am_handler
AS 'MODULE_PATHNAME', 'seqlocal_handler_in' LANGUAGE C IMMUTABLE STRICT;
COMMENT ON FUNCTION seqlocal_internal.sequence_am_handler_in IS 'I/O';

CREATE FUNCTION seqlocal_internal.sequence_am_handler_out(seqlocal.sequence_am_handler)
RETURNS cstring
AS 'MODULE_PATHNAME', 'seqlocal_handler_out' LANGUAGE C IMMUTABLE STRICT;
COMMENT ON FUNCTION seqlocal_internal.sequence_am_handler_out IS 'I/O';

CREATE TYPE seqlocal.sequence_am_handler (
    INPUT = seqlocal_internal.sequence_am_handler_in,
    OUTPUT = seqlocal_internal.sequence_am_handler_out,
    LIKE = internal
);
COMMENT ON TYPE seqlocal.sequence_am_handler IS
    'result type of a sequence access method''s handler function';

-- is_handler in registry.c applies the same rule.
CREATE VIEW seqlocal.access_methods AS
    SELECT 'builtin'::name AS name, NULL::regproc AS handler
    UNION ALL
    SELECT left(proname, -length('_handler'))::name, min(oid)::regproc
    FROM pg_proc
    WHERE prorettype = 'seqlocal.sequence_am_handler'::regtype
      AND proargtypes = 'internal'::regtype::oid::text::oidvector
      AND prolang = (SELECT oid FROM pg_language WHERE lanname = 'c')
      AND proname LIKE '%\_handler' AND proname <> 'builtin_handler'
    GROUP BY proname;
COMMENT ON VIEW seqlocal.access_methods IS
    'the sequence access methods of this database';
