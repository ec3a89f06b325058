-- What is wrong with sequences.  Each check returns a row for each problem that
-- it finds; see health.c and uses.sql.

CREATE VIEW seqlocal.problems (problem, severity, meaning) AS VALUES
    ('behind_column', 'error', 'A column holds a value that the sequence has yet to issue.'),
    ('wrong_node', 'error', 'The sequence is not on this node''s ids.'),
    ('nodes_disagree', 'error', 'The nodes of a Citus cluster differ in the method, or share a node id.'),
    ('has_gaps', 'error', 'Numbers of a sequence that should have no gaps are missing.'),
    ('has_repeats', 'error', 'A number of a sequence without gaps is in more than one row.'),
    ('missing_counters', 'error', 'A sequence without gaps has lost its table of counters.'),
    ('missing_index', 'warning', 'Checking the numbers of a sequence without gaps takes a scan.'),
    ('unbound', 'warning', 'Nothing checks that the numbers of a sequence have no gaps.'),
    ('nearly_exhausted', 'warning', 'The sequence has used over 75% of its tightest range.'),
    ('narrow_sequence', 'warning', 'The sequence''s type is narrower than its bigint columns.'),
    ('narrow_column', 'warning', 'A column without a foreign key holds the ids, and is nearly full.'),
    ('narrow_function', 'warning', 'A function will fail for ids that only a bigint can hold.'),
    ('unfinished_widening', 'warning', 'A call of widen_concurrently has left its copies behind.'),
    ('needs_ordered', 'warning', 'Some code relies on what the sequence''s method does not give.'),
    ('not_dumped', 'warning', 'pg_dump omits the sequence''s method.'),
    ('cache_limits_blocks', 'info', 'The sequence''s CACHE is of no use to its method.'),
    ('not_checked', 'info', 'Something could not be read, or was not understood.');
COMMENT ON VIEW seqlocal.problems IS 'the problems that seqlocal.health reports';

CREATE FUNCTION seqlocal_internal.check_sequences(schema regnamespace, scan boolean)
RETURNS TABLE (sequence regclass, problem text, detail text, cure text, lacks text)
AS 'MODULE_PATHNAME', 'seqlocal_check_sequences' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.check_sequences IS
    'the checks of health that look at one sequence and its columns';

-- Where a role lacks the same privilege for most of a schema's sequences, one
-- row stands for them all.  The cure for a sequence that feeds nothing leaves
-- the column to a psql variable, since only the user knows it.
CREATE FUNCTION seqlocal.health(schema regnamespace DEFAULT NULL, scan boolean DEFAULT false)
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
        SELECT DISTINCT n.sequence, 'narrow_function',
               format('Function %s was written for narrower ids. %s', signature, n.detail), NULL
        FROM seqlocal_internal.narrowings n JOIN sequences USING (sequence)
        WHERE EXISTS (SELECT FROM pg_proc
                      WHERE hashtext(prosrc) = source_hash AND oid::regprocedure::text = signature)
        UNION ALL
        SELECT w.sequence, 'unfinished_widening',
               'Its widening was interrupted. Resume that, or give it up with cancel_widen.',
               format('CALL seqlocal.widen_concurrently(%L);', w.sequence)
        FROM seqlocal.widen_progress w JOIN sequences USING (sequence) WHERE phase = 'interrupted'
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
COMMENT ON FUNCTION seqlocal.health IS
    'what is wrong with the sequences of a schema, or of all, and the cures';
