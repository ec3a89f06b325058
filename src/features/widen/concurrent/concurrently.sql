-- Widening while the application reads and writes; see concurrently.c

CREATE FUNCTION seqlocal_internal.widen_capture() RETURNS trigger
AS 'MODULE_PATHNAME', 'seqlocal_widen_capture' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.widen_capture IS
    'notes which blocks of a table change while it is being widened';

CREATE FUNCTION seqlocal_internal.widen_calls()
RETURNS TABLE (sequence regclass, pid integer, started timestamptz, phase text, relation regclass,
               blocks_done bigint, blocks_remaining bigint, lock_tries bigint)
AS 'MODULE_PATHNAME', 'seqlocal_widen_calls' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.widen_calls IS
    'the calls of widen_concurrently that are running in this database';

-- job.c says what an unfinished widening has in the catalogs.  A standby cannot
-- tell whether its primary is at work on one.
CREATE VIEW seqlocal.widen_progress AS
    SELECT sequence, pid, started,
           coalesce(phase, CASE WHEN pg_is_in_recovery() THEN 'on the primary'
                                ELSE 'interrupted' END) AS phase,
           relation, blocks_done, blocks_remaining, lock_tries
    FROM seqlocal_internal.widen_calls()
         FULL JOIN (SELECT DISTINCT seqrelid::regclass
                    FROM pg_depend f JOIN pg_depend s USING (classid, objid)
                         JOIN pg_sequence ON seqrelid = s.refobjid
                    WHERE f.refclassid = 'pg_proc'::regclass AND f.deptype = 'a'
                      AND f.refobjid = 'seqlocal_internal.widen_capture'::regproc
                      AND s.refclassid = 'pg_class'::regclass) AS unfinished (sequence)
             USING (sequence);
COMMENT ON VIEW seqlocal.widen_progress IS
    'the calls of widen_concurrently that are running, or were interrupted';

CREATE PROCEDURE seqlocal.widen_concurrently(
    sequence regclass, also text[] DEFAULT '{}', reviewed regprocedure[] DEFAULT '{}',
    max_stall interval DEFAULT '200 ms')
AS 'MODULE_PATHNAME', 'seqlocal_widen_concurrently' LANGUAGE C;
COMMENT ON PROCEDURE seqlocal.widen_concurrently IS
    'do what widen does, while the tables are read and written';

CREATE FUNCTION seqlocal.cancel_widen(sequence regclass) RETURNS boolean
AS 'MODULE_PATHNAME', 'seqlocal_cancel_widen' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.cancel_widen IS
    'remove what an interrupted widen_concurrently has left';
