-- The text of what fills a column, without a lock on its table

-- Given no table, pg_get_expr takes no lock.  It fails if something that the
-- expression mentions has just been dropped, and then so has the expression.
CREATE FUNCTION seqlocal_internal.printed_default(tree pg_node_tree) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    RETURN pg_get_expr(tree, 0);
EXCEPTION WHEN internal_error THEN
    RETURN '';
END
$$;
COMMENT ON FUNCTION seqlocal_internal.printed_default IS 'the text of a default';

-- pg_get_triggerdef would lock the table.  Each argument ends with a zero byte.
CREATE FUNCTION seqlocal_internal.printed_arguments(arguments bytea) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    length CONSTANT integer := position('\x00' IN arguments) - 1;
BEGIN
    IF length < 0 THEN
        RETURN '';
    END IF;
    RETURN format('%L %s', convert_from(substr(arguments, 1, length), getdatabaseencoding()),
                  seqlocal_internal.printed_arguments(substr(arguments, length + 2)));
END
$$;
COMMENT ON FUNCTION seqlocal_internal.printed_arguments IS 'a trigger''s arguments';
