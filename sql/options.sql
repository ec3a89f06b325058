-- Every option gives the values and the error that a builtin sequence gives.
SET client_min_messages = error;
CREATE EXTENSION seqlocal;
RESET client_min_messages;
SET seqlocal.max_age = '1h';

CREATE FUNCTION draw(sequence regclass, count int) RETURNS SETOF text
LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1..count LOOP
        RETURN NEXT nextval(sequence);
    END LOOP;
EXCEPTION WHEN OTHERS THEN
    RETURN NEXT SQLSTATE || ' ' || SQLERRM;
END
$$;

CREATE FUNCTION compare(method name, kind text, options text, OUT same boolean,
                        OUT drawn int, OUT stamped boolean, OUT ending text)
LANGUAGE plpgsql AS $$
DECLARE
    expected text[];
    got text[];
BEGIN
    EXECUTE format('CREATE %s SEQUENCE s %s', kind, options);
    expected := ARRAY(SELECT draw(to_regclass('s'), 20000));
    DROP SEQUENCE s;
    EXECUTE format('CREATE %s SEQUENCE s %s USING %I', kind, options, method);
    got := ARRAY(SELECT draw(to_regclass('s'), 20000));
    same := got = expected;
    drawn := cardinality(got);
    ending := left(got[drawn], 36);
    EXECUTE 'SELECT log_cnt < 0 FROM s' INTO stamped;
    DROP SEQUENCE s;
END
$$;

SELECT options, count(*) AS methods, c.*
FROM (VALUES
    ('', ''),
    ('TEMPORARY', 'START 5'),
    ('UNLOGGED', 'INCREMENT 50'),
    ('', 'INCREMENT -3'),
    ('', 'CACHE 1000'),
    ('', 'AS smallint INCREMENT 2'),
    ('', 'AS smallint INCREMENT -3 CYCLE'),
    ('', 'AS integer START 2147470000'),
    ('', 'START 9223372036854765807'),
    ('', 'START 9223372036854765807 CYCLE'),
    ('', 'INCREMENT -1 START -9223372036854765808'),
    ('', 'MINVALUE -9223372036854775808'),
    ('', 'MINVALUE -9223372036854775808 INCREMENT 1000000000000000'),
    ('', 'MINVALUE -9223372036854775808 INCREMENT 9223372036854775807'),
    ('', 'MAXVALUE 9223372036854775807 INCREMENT -9223372036854775808'),
    ('', 'MINVALUE -9000 MAXVALUE -10 CYCLE'),
    ('', 'MAXVALUE 4 CYCLE CACHE 5'),
    ('', 'MAXVALUE 2 CACHE 5')) v (kind, options),
    unnest('{ordered,seqlocal}'::name[]) method,
    compare(method, kind, options) c
GROUP BY options, same, drawn, stamped, ending ORDER BY options COLLATE "C";

-- The ceiling on a block
CREATE SEQUENCE s USING seqlocal;
CREATE SEQUENCE cached CACHE 100 USING seqlocal;
SET seqlocal.max_block = 10;
SELECT max(pg_sequence_last_value('s') - a) AS most_held,
       max(pg_sequence_last_value('cached') - b) AS most_held_with_cache
FROM (SELECT nextval('s'), nextval('cached') FROM generate_series(1, 2000)) q (a, b);

CREATE TABLE t (id int);
CREATE SEQUENCE owned OWNED BY t.id USING seqlocal;
SELECT pg_get_serial_sequence('t', 'id');
DROP TABLE t;
SELECT objoid::regclass FROM pg_seclabel WHERE provider = 'seqlocal' ORDER BY 1;

DROP SEQUENCE s, cached;
DROP FUNCTION draw, compare;
DROP EXTENSION seqlocal;
