\echo Use "ALTER EXTENSION seqlocal UPDATE" to load this file. \quit

-- This must leave the catalog that the SQL files under src/ give a fresh install,
-- which t/operations/update.pl checks.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Ties the tables of counters that were restored before the extension; see link.c
CREATE FUNCTION seqlocal_internal.adopt_tables() RETURNS void
AS 'MODULE_PATHNAME', 'seqlocal_adopt_tables' LANGUAGE C;
SELECT seqlocal_internal.adopt_tables();
DROP FUNCTION seqlocal_internal.adopt_tables;
