-- The triggers that number rows; see add_numbering.c, number_rows.c and keep.c

CREATE FUNCTION seqlocal.number_rows() RETURNS trigger
AS 'MODULE_PATHNAME', 'seqlocal_number_rows' LANGUAGE C;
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
