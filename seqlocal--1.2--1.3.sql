\echo Use "ALTER EXTENSION seqlocal UPDATE" to load this file. \quit

-- This must leave the catalog that the SQL files under src/ give a fresh install,
-- which t/operations/update.pl checks.

SET LOCAL search_path = pg_catalog, pg_temp;
