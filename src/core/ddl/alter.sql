-- Changing the access method of existing sequences; see alter.c

CREATE FUNCTION seqlocal.set_database_access_method(method name,
                                                    exclude regclass[] DEFAULT NULL)
RETURNS TABLE (sequence regclass, old_access_method name, new_access_method name)
AS 'MODULE_PATHNAME', 'seqlocal_set_database_access_method' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.set_database_access_method IS
    'switch every sequence in the database, and return those that changed';
