-- What a user of release 1.0 might have.  Nothing here may need a later one.

CREATE EXTENSION seqlocal;
CREATE EXTENSION seqlocal_trace;
CREATE SEQUENCE traced START 100 INCREMENT 5 USING trace;

CREATE SEQUENCE stays_builtin;
SET seqlocal.default_access_method = seqlocal;
CREATE SEQUENCE plain;
CREATE SEQUENCE bounded AS integer INCREMENT 7 MINVALUE 10 CACHE 20 CYCLE;
CREATE SEQUENCE descending INCREMENT -3;
CREATE UNLOGGED SEQUENCE unlogged;
CREATE SEQUENCE "it's ""quoted""";
CREATE TABLE with_serial (id serial PRIMARY KEY, note text);
CREATE TABLE with_identity (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, note text);
RESET seqlocal.default_access_method;

CREATE VIEW my_methods AS SELECT name FROM seqlocal.access_methods;
CREATE VIEW my_sequences AS SELECT * FROM seqlocal.sequences;
CREATE VIEW my_stats AS SELECT * FROM seqlocal.stats;
CREATE VIEW my_counters AS SELECT * FROM seqlocal.get_stats();
CREATE VIEW my_status AS SELECT * FROM seqlocal.status();

-- Each sequence's furthest committed value, with the sign of its increment
CREATE TABLE furthest (sequence regclass PRIMARY KEY, value bigint);
INSERT INTO furthest
    SELECT seqrelid, 0 FROM pg_sequence WHERE seqrelid <> 'traced'::regclass;

-- A view on each function that changes something, and a schema for it to work on
CREATE SCHEMA yard CREATE TABLE t (id serial PRIMARY KEY) CREATE SEQUENCE s;
CREATE VIEW my_switch AS
    SELECT * FROM seqlocal.set_schema_access_method('yard', 'seqlocal');
CREATE VIEW my_range AS SELECT * FROM seqlocal.reserve('yard.s', 10) AS r (low, high);
CREATE VIEW my_reset AS SELECT seqlocal.reset_stats()::text;

-- Draws from every sequence, and returns those that repeated or went back.
CREATE FUNCTION draw_from_all(n integer) RETURNS SETOF regclass
LANGUAGE plpgsql AS $$
DECLARE
    known record;
    drawn record;
BEGIN
    FOR known IN SELECT sequence, value, sign(seqincrement)::bigint AS sign
                 FROM furthest JOIN pg_sequence ON seqrelid = sequence
    LOOP
        SELECT min(v), max(v), count(DISTINCT v) INTO drawn
        FROM (SELECT known.sign * nextval(known.sequence)
              FROM generate_series(1, n)) AS d (v);
        IF drawn.min <= known.value OR drawn.count <> n
           OR known.sign * currval(known.sequence) <> drawn.max THEN
            RETURN NEXT known.sequence;
        END IF;
        UPDATE furthest SET value = drawn.max WHERE sequence = known.sequence;
    END LOOP;
END
$$;
