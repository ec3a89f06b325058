\echo Use "ALTER EXTENSION seqlocal UPDATE" to load this file. \quit

-- This must leave the catalog that the SQL files under src/ give a fresh install,
-- which t/operations/update.pl checks.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Ties tables of counters and triggers to their sequences, and puts counters
-- under the row security of their rows; see link.c
CREATE FUNCTION seqlocal_internal.adopt_tables() RETURNS void
AS 'MODULE_PATHNAME', 'seqlocal_adopt_tables' LANGUAGE C;
SELECT seqlocal_internal.adopt_tables();
DROP FUNCTION seqlocal_internal.adopt_tables;

-- gapless

CREATE FUNCTION seqlocal.restart_scope(sequence regclass, scope text) RETURNS void
AS 'MODULE_PATHNAME', 'seqlocal_restart_scope' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.restart_scope IS
    'remove the counter of a scope, which then goes on from its rows or starts over';

CREATE FUNCTION seqlocal.audit(sequence regclass)
RETURNS TABLE (scope text, first_number bigint, last_number bigint, row_count bigint,
               counter bigint, missing int8multirange, repeated int8multirange)
AS 'MODULE_PATHNAME', 'seqlocal_audit' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.audit IS
    'the numbers that are missing or repeated in each scope of a gapless sequence';

COMMENT ON FUNCTION seqlocal.number_rows IS
    'a BEFORE row trigger that takes a sequence, a column and the columns of a scope';

CREATE FUNCTION seqlocal.add_numbering(
    tbl regclass, col name, per name[] DEFAULT '{}', condition text DEFAULT NULL,
    at_commit boolean DEFAULT false, allow_delete boolean DEFAULT false,
    dry_run boolean DEFAULT false)
RETURNS TABLE (command text)
AS 'MODULE_PATHNAME', 'seqlocal_add_numbering' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.add_numbering IS 'set up numbers without gaps for a column';

CREATE FUNCTION seqlocal_internal.issue_number() RETURNS trigger
AS 'MODULE_PATHNAME', 'seqlocal_issue_number' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.issue_number IS
    'the trigger of add_numbering that gives a row its number';

CREATE FUNCTION seqlocal_internal.keep_number() RETURNS trigger
AS 'MODULE_PATHNAME', 'seqlocal_keep_number' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.keep_number IS
    'the trigger of add_numbering that keeps a number in its row';

CREATE FUNCTION seqlocal_internal.keep_number_unless_deleted() RETURNS trigger
AS 'MODULE_PATHNAME', 'seqlocal_keep_number_unless_deleted' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.keep_number_unless_deleted IS
    'the same with allow_delete';

CREATE FUNCTION seqlocal_internal.follow_command(tag text) RETURNS void
AS 'MODULE_PATHNAME', 'seqlocal_follow_command' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal_internal.follow_command IS
    'load the library, and at the end of a command see to what that has changed';

CREATE FUNCTION seqlocal_internal.load_if_needed(tag text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    -- Merely to plan a call of a function loads its library.
    IF tag <> 'CREATE TRIGGER' AND NOT EXISTS (
        SELECT FROM pg_depend
        WHERE refclassid = 'pg_proc'::regclass AND classid = 'pg_trigger'::regclass
          AND refobjid IN ('seqlocal.number_rows'::regproc,
                           'seqlocal_internal.issue_number'::regproc))
    THEN
        RETURN false;
    END IF;
    PERFORM seqlocal_internal.follow_command('');
    RETURN true;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.load_if_needed IS
    'load the library if a command may concern a trigger that numbers rows';

-- Numbering triggers work on a server that does not preload the library, since
-- they load it.  So must the commands that make one, or may change what one names.
-- This keeps the command's search_path, in which a sequence may be looked for.
CREATE FUNCTION seqlocal_internal.load_for_triggers() RETURNS event_trigger
LANGUAGE plpgsql AS $$
BEGIN
    IF pg_catalog.current_setting('seqlocal.preloaded', true) OPERATOR(pg_catalog.=) 'on' THEN
        RETURN;
    END IF;
    BEGIN
        IF NOT seqlocal_internal.load_if_needed(tg_tag) THEN
            RETURN;
        END IF;
    EXCEPTION WHEN undefined_file OR insufficient_privilege OR invalid_schema_name THEN
        -- Commands must go on working after the library's file has been deleted.
        RETURN;
    END;
    IF tg_event OPERATOR(pg_catalog.=) 'ddl_command_end' THEN
        PERFORM seqlocal_internal.follow_command(tg_tag);
    END IF;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.load_for_triggers IS
    'load the library, which keeps the triggers that number rows in order';

CREATE EVENT TRIGGER seqlocal_load_for_triggers ON ddl_command_start
    EXECUTE FUNCTION seqlocal_internal.load_for_triggers();
COMMENT ON EVENT TRIGGER seqlocal_load_for_triggers IS
    'load the library, which keeps the triggers that number rows in order';

CREATE EVENT TRIGGER seqlocal_follow_triggers ON ddl_command_end
    EXECUTE FUNCTION seqlocal_internal.load_for_triggers();
COMMENT ON EVENT TRIGGER seqlocal_follow_triggers IS
    'complete the command that has loaded the library';

-- health

CREATE OR REPLACE VIEW seqlocal.problems (problem, severity, meaning) AS VALUES
    ('behind_column', 'error', 'A column holds a value that the sequence has yet to issue.'),
    ('wrong_node', 'error', 'The sequence is not on this node''s ids.'),
    ('has_gaps', 'error', 'Numbers of a sequence that should have no gaps are missing.'),
    ('has_repeats', 'error', 'A number of a sequence without gaps is in more than one row.'),
    ('missing_counters', 'error', 'A sequence without gaps has lost its table of counters.'),
    ('missing_index', 'warning', 'Checking the numbers of a sequence without gaps takes a scan.'),
    ('unbound', 'warning', 'Nothing checks that the numbers of a sequence have no gaps.'),
    ('nearly_exhausted', 'warning', 'The sequence has used over 75% of its tightest range.'),
    ('needs_ordered', 'warning', 'Some code relies on what the sequence''s method does not give.'),
    ('not_dumped', 'warning', 'pg_dump omits the sequence''s method.'),
    ('cache_limits_blocks', 'info', 'The sequence''s CACHE is of no use to its method.'),
    ('not_checked', 'info', 'Something could not be read, or was not understood.');

CREATE OR REPLACE FUNCTION seqlocal_internal.numbers_rows(trigger oid) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM pg_trigger t, pg_depend d
                   WHERE t.oid = trigger
                     AND tgfoid IN ('seqlocal.number_rows'::regproc,
                                    'seqlocal_internal.issue_number'::regproc,
                                    'seqlocal_internal.keep_number'::regproc,
                                    'seqlocal_internal.keep_number_unless_deleted'::regproc)
                     AND classid = 'pg_trigger'::regclass AND objid = trigger
                     AND (SELECT relkind FROM pg_class WHERE oid = refobjid) = 'S')
$$;
COMMENT ON FUNCTION seqlocal_internal.numbers_rows IS
    'whether a trigger is one that numbers rows, and is tied to its sequence';

CREATE OR REPLACE FUNCTION seqlocal.health(schema regnamespace DEFAULT NULL, scan boolean DEFAULT false)
RETURNS TABLE (sequence regclass, problem text, detail text, cure text)
LANGUAGE plpgsql AS $$
BEGIN
    IF scan IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'scan must not be null';
    END IF;

    RETURN QUERY
    WITH sequences AS MATERIALIZED (
        SELECT s.sequence, (SELECT relnamespace FROM pg_class WHERE oid = s.sequence) AS home
        FROM seqlocal_internal.sequences_of(schema) s
    ), checks AS MATERIALIZED (
        SELECT DISTINCT c.*, (SELECT relnamespace FROM pg_class WHERE oid = c.sequence) AS home
        FROM seqlocal_internal.check_sequences(schema, scan) c
    ), merged AS MATERIALIZED (
        SELECT home, lacks, count(DISTINCT c.sequence) AS count,
               string_agg(DISTINCT c.cure, ' ') AS cure
        FROM checks c JOIN (SELECT home, count(*) FROM sequences GROUP BY 1) n USING (home)
        WHERE lacks IS NOT NULL GROUP BY home, lacks, n.count
        HAVING count(DISTINCT c.sequence) > greatest(1, n.count / 2)
    ), texts AS MATERIALIZED (
        SELECT * FROM seqlocal_internal.findings_in_text(schema, true)
    ), findings AS (
        SELECT c.sequence, c.problem, c.detail, c.cure
        FROM checks c LEFT JOIN merged m USING (home, lacks) WHERE m.count IS NULL
        UNION ALL
        SELECT NULL, 'not_checked',
               format('Role %I %s of %s sequences in schema %s.', current_user, lacks,
                      count, home::regnamespace), m.cure
        FROM merged m
        UNION ALL
        SELECT t.sequence, t.problem, t.detail, t.cure FROM texts t
        UNION ALL
        SELECT s.sequence, 'not_checked',
               'It feeds no known column. If the application fills one from it, name that.',
               format('ALTER SEQUENCE %s OWNED BY :column;', s.sequence)
        FROM (SELECT s.sequence FROM sequences s
              EXCEPT SELECT t.sequence FROM texts t WHERE t.problem = 'not_checked'
              EXCEPT SELECT c.sequence FROM checks c WHERE c.problem = 'unbound') s
        WHERE NOT EXISTS (SELECT FROM seqlocal_internal.sequence_columns(s.sequence))
          AND EXISTS (SELECT FROM pg_sequence WHERE seqrelid = s.sequence OFFSET 0)
    )
    SELECT * FROM findings f
    ORDER BY f.sequence::text COLLATE "C", f.problem COLLATE "C", f.detail COLLATE "C";
END
$$;

-- As in src/core/privileges.sql

GRANT EXECUTE ON FUNCTION
    seqlocal.add_numbering, seqlocal.audit, seqlocal.restart_scope,
    seqlocal_internal.issue_number, seqlocal_internal.keep_number,
    seqlocal_internal.keep_number_unless_deleted,
    seqlocal_internal.follow_command, seqlocal_internal.load_if_needed TO PUBLIC;

ALTER FUNCTION seqlocal_internal.load_if_needed SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal_internal.numbers_rows SET search_path = pg_catalog, pg_temp;
ALTER FUNCTION seqlocal.health SET search_path = pg_catalog, pg_temp
    SET standard_conforming_strings = on SET quote_all_identifiers = off SET array_nulls = on
    SET transform_null_equals = off SET exit_on_error = off SET jit = off
    SET enable_hashjoin = on;
