-- seqlocal.advance
SET client_min_messages = error;
CREATE EXTENSION seqlocal;
RESET client_min_messages;
SET seqlocal.max_age = '1h';

-- Draws some values, advances, and draws the next.
CREATE FUNCTION try(method name, options text, drawn int, value bigint,
                    OUT "position" bigint, OUT kept_currval boolean, OUT next text)
LANGUAGE plpgsql AS $$
DECLARE
    s regclass;
    last bigint;
BEGIN
    EXECUTE format('CREATE SEQUENCE s %s USING %I', options, method);
    s := to_regclass('s');
    SELECT (array_agg(nextval(s)))[drawn] INTO last FROM generate_series(1, drawn);
    position := seqlocal.advance(s, value);
    kept_currval := CASE WHEN drawn > 0 THEN currval(s) = last END;
    next := nextval(s);
    DROP SEQUENCE s;
EXCEPTION WHEN OTHERS THEN
    next := SQLSTATE;
END
$$;

SELECT options, drawn, value, count(*) AS methods, t.*
FROM (VALUES
    (1, '', 0, 0),
    (2, '', 0, 1),
    (3, '', 1000, 5),
    (4, '', 1000, 1001),
    (5, '', 1000, 1000000),
    (6, 'INCREMENT 10', 1, 10),
    (7, 'INCREMENT 10', 1, 11),
    (8, 'INCREMENT 10', 1, 25),
    (9, 'INCREMENT 10 START 7', 0, 8),
    (10, 'INCREMENT -10', 1, -25),
    (11, 'INCREMENT -10', 1, 25),
    (12, 'MAXVALUE 10', 1, 10),
    (13, 'MAXVALUE 10', 1, 11),
    (14, 'INCREMENT -1 MINVALUE -10', 1, -11),
    (15, 'MINVALUE -9223372036854775808', 1, 9223372036854775806),
    (16, 'INCREMENT -1 MAXVALUE 9223372036854775807', 1, -9223372036854775807),
    (17, 'INCREMENT -9223372036854775808 MAXVALUE 9223372036854775807', 0, -5)
    ) v (n, options, drawn, value),
    unnest('{builtin,ordered,seqlocal}'::name[]) method,
    try(method, options, drawn, value) t
GROUP BY n, options, drawn, value, position, kept_currval, next ORDER BY n;

-- What the server had cached lies behind the value too.
SELECT * FROM try('builtin', 'CACHE 100', 1, 50);

CREATE SEQUENCE s USING ordered;
CREATE SEQUENCE small AS smallint;
CREATE TEMP SEQUENCE temporary;
BEGIN; SELECT seqlocal.advance('s', 10); ROLLBACK;
BEGIN; SELECT seqlocal.advance('s', 5);
SELECT count(*) AS locks FROM pg_locks WHERE relation = 's'::regclass;
COMMIT;

-- Bad input changes nothing.
\set VERBOSITY sqlstate
SELECT seqlocal.advance(NULL, 100);
SELECT seqlocal.advance('s', NULL);
SELECT seqlocal.advance('pg_class', 100);
SELECT seqlocal.advance(0, 100);
BEGIN READ ONLY;
SELECT seqlocal.advance('temporary', 100);
SELECT seqlocal.advance('s', 100);
ROLLBACK;
CREATE ROLE regress_seqlocal_user;
GRANT USAGE, SELECT ON s TO regress_seqlocal_user;
GRANT UPDATE ON small TO regress_seqlocal_user;
SET ROLE regress_seqlocal_user;
SELECT seqlocal.advance('s', 100);
SELECT seqlocal.advance('small', 7);
RESET ROLE;
\set VERBOSITY default
SELECT seqlocal.advance('small', 100000);
SELECT last_value FROM s UNION ALL SELECT last_value FROM small;

DROP SEQUENCE s, small, temporary;
DROP FUNCTION try;
DROP ROLE regress_seqlocal_user;
DROP EXTENSION seqlocal;
