-- Removing the sequences' labels with the extension; see label.c

-- Only the library can delete the sequences' labels when the extension goes,
-- so load it before any command that might drop the extension.
CREATE FUNCTION seqlocal_internal.load_before_drop() RETURNS event_trigger
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM seqlocal.status();
EXCEPTION WHEN undefined_file OR insufficient_privilege OR invalid_schema_name THEN
    -- Dropping must stay possible after the library's file has been deleted.
    NULL;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.load_before_drop IS
    'load the library, which cleans up after DROP EXTENSION';

CREATE EVENT TRIGGER seqlocal_load_before_drop ON ddl_command_start
    WHEN TAG IN ('DROP EXTENSION', 'DROP SCHEMA', 'DROP OWNED')
    EXECUTE FUNCTION seqlocal_internal.load_before_drop();
COMMENT ON EVENT TRIGGER seqlocal_load_before_drop IS
    'load the library, which cleans up after DROP EXTENSION';
