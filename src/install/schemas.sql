-- The extension's schemas: "seqlocal" for the public names and the handlers,
-- and "seqlocal_internal" for the rest

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE SCHEMA seqlocal_internal;
COMMENT ON SCHEMA seqlocal_internal IS
    'the parts of extension seqlocal that may change in any release';
