-- Changing the access method of existing sequences; see alter.c

CREATE FUNCTION seqlocal.set_schema_access_method(schema regnamespace, method name)
RETURNS TABLE (sequence regclass, old_access_method name, new_access_method name)
AS 'MODULE_PATHNAME', 'seqlocal_set_schema_access_method' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.set_schema_access_method IS
    'switch every sequence in a schema, and return those that changed';

CREATE FUNCTION seqlocal.set_schema_access_method(
    schema regnamespace, method name, exclude regclass[])
RETURNS TABLE (sequence regclass, old_access_method name, new_access_method name)
AS 'MODULE_PATHNAME', 'seqlocal_set_schema_access_method' LANGUAGE C;
COMMENT ON FUNCTION
    seqlocal.set_schema_access_method(regnamespace, name, regclass[]) IS
    'switch all but some sequences in a schema, and return those that changed';

CREATE FUNCTION seqlocal.set_database_access_method(method name,
                                                    exclude regclass[] DEFAULT NULL)
RETURNS TABLE (sequence regclass, old_access_method name, new_access_method name)
AS 'MODULE_PATHNAME', 'seqlocal_set_database_access_method' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.set_database_access_method IS
    'switch every sequence in the database, and return those that changed';
