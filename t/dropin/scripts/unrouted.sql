-- Expressions that the server evaluates with its own functions

CREATE TABLE r AS SELECT i FROM generate_series(1, 3) i;
SELECT nextval('b'); :warm
ALTER TABLE r ADD a bigint DEFAULT nextval('s'); :state
SELECT nextval('s'); :warm
ALTER TABLE r ALTER a TYPE int USING nextval('s'); :state :warm
ALTER TABLE r ADD c serial; :state :warm
-- This ends on the same value as the last did.
ALTER TABLE r ADD d int GENERATED ALWAYS AS IDENTITY; :state :warm
ALTER TABLE r ADD e bigint DEFAULT nextval('b'); :state :warm
ALTER TABLE r ADD f bigint DEFAULT setval('s', 50000); :state :warm
CREATE FUNCTION nested() RETURNS bigint LANGUAGE plpgsql
AS $$ BEGIN RETURN nextval('s') + currval('s') + lastval(); END $$;
ALTER TABLE r ADD g bigint DEFAULT nextval('s'), ADD h bigint DEFAULT nested(); :state :warm
TABLE r;
ALTER TABLE r ADD plain int; :routed

ALTER TABLE r ADD failing smallint DEFAULT nextval('s'); -- fails
:state :warm

CREATE TABLE checked (id int DEFAULT nextval('s') CHECK (nextval('s') > 0));
INSERT INTO checked VALUES (DEFAULT), (DEFAULT), (DEFAULT) RETURNING *; :state :warm

CREATE DOMAIN counted AS int CHECK (nextval('s') > 0);
SELECT 1::counted, nextval('s'); :state :warm

CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW; END $$;
CREATE TRIGGER counted BEFORE INSERT ON t FOR EACH ROW
    WHEN (nextval('s') > 0) EXECUTE FUNCTION nothing();
INSERT INTO t (x) VALUES (1), (2) RETURNING *; :state
DROP TRIGGER counted ON t;
:warm

CREATE OPERATOR @@@ (FUNCTION = nextval, RIGHTARG = regclass);
SELECT @@@ 's'::regclass, nextval('s'); :state :warm

-- A COPY that the server runs, twice with the same last value
TRUNCATE t RESTART IDENTITY;
COPY t (x) FROM stdin WHERE x > 1;
1
2
\.
:state :warm
TRUNCATE t RESTART IDENTITY;
COPY t (x) FROM stdin WHERE x > 1;
1
2
\.
:state
TABLE t;
:warm :routed
