-- Functions, procedures, and the arguments of CALL and EXECUTE

CREATE FUNCTION inlined() RETURNS bigint LANGUAGE sql AS $$ SELECT nextval('s') $$;
CREATE FUNCTION inlined_currval() RETURNS bigint LANGUAGE sql RETURN currval('s');
CREATE FUNCTION atomic() RETURNS bigint LANGUAGE sql
BEGIN ATOMIC INSERT INTO t DEFAULT VALUES; SELECT lastval() + nextval('s'); END;
CREATE FUNCTION many() RETURNS SETOF bigint LANGUAGE sql STABLE
AS $$ SELECT nextval('s') FROM generate_series(1, 2) $$;
CREATE FUNCTION defaulted(v bigint DEFAULT nextval('s')) RETURNS bigint
LANGUAGE plpgsql AS $$ BEGIN RETURN v; END $$;
CREATE FUNCTION looping() RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    result bigint[] := ARRAY[nextval('s')];
    v bigint;
BEGIN
    FOR i IN 1..3 LOOP
        result := result || nextval('s') || lastval();
    END LOOP;
    EXECUTE 'SELECT nextval($1)' INTO v USING 's'::regclass;
    BEGIN
        PERFORM nextval('s'), 1 / (v - v);
    EXCEPTION WHEN division_by_zero THEN
        result := result || currval('s');
    END;
    RETURN result || v;
END
$$;
SELECT inlined(), inlined_currval(); :routed
SELECT atomic(); :routed
SELECT * FROM many(); :routed
SELECT defaulted(); :routed
SELECT looping(), looping(); :routed

CREATE PROCEDURE show(INOUT a bigint, INOUT c bigint DEFAULT nextval('s'))
LANGUAGE plpgsql AS $$ BEGIN COMMIT; c := c * nextval('s'); ROLLBACK; END $$;
CALL show(nextval('s'), currval('s')); :routed
CALL show(inlined_currval()); :routed
CALL show(c => lastval(), a => defaulted()); :routed
CREATE FUNCTION steady(v bigint DEFAULT currval('s')) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN v; END $$;
CALL show(steady(), 1); :routed
CREATE PROCEDURE say(v anyelement) LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE '%', v; END $$;
DO $$ BEGIN FOR i IN 1..2 LOOP CALL say(nextval('s') + i); END LOOP; END $$; :routed

CREATE DOMAIN present AS int NOT NULL;
PREPARE q (bigint, text, present) AS SELECT $1, $2, $3;
EXECUTE q(nextval('s'), 'n' || currval('s'), inlined()); :routed
EXECUTE q(1, lastval(), defaulted()); :routed
EXECUTE q(nullif(nextval('s'), currval('s')), NULL, 1); :routed
CREATE TABLE executed (a, b, c) AS EXECUTE q(nextval('s'), lastval(), 1); :routed
CREATE TABLE IF NOT EXISTS executed AS EXECUTE q(nextval('s'), lastval(), 1); :routed
EXPLAIN (COSTS OFF) EXECUTE q(nextval('s'), lastval(), 1); :routed
TABLE executed;
EXECUTE q(nextval('s')); -- fails
EXECUTE q(ARRAY[nextval('s')], '', 1); -- fails
EXECUTE q(nextval('s'), (SELECT ''), 1); -- fails
EXECUTE q(nextval('s'), '', nullif(lastval(), lastval())); -- fails
EXECUTE missing(nextval('s')); -- fails
:routed
