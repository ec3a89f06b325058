-- Every change to a sequence: committed, rolled back, and rolled back to a
-- savepoint, each time with a block in hand

CREATE ROLE bob; CREATE SCHEMA elsewhere;
CREATE TABLE changes (n serial, command text);
INSERT INTO changes (command) VALUES
    ('ALTER SEQUENCE s RESTART'),
    ('ALTER SEQUENCE s RESTART 500'),
    ('ALTER SEQUENCE s INCREMENT 7'),
    ('ALTER SEQUENCE s INCREMENT -1 MINVALUE -100000000'),
    ('ALTER SEQUENCE s AS integer'),
    ('ALTER SEQUENCE s MAXVALUE 100000000 CYCLE'),
    ('ALTER SEQUENCE s START 9'),
    ('ALTER SEQUENCE s SET UNLOGGED'),
    ('ALTER SEQUENCE s SET LOGGED'),
    ('ALTER SEQUENCE s OWNER TO bob'),
    ('ALTER SEQUENCE s OWNED BY NONE'),
    ('ALTER SEQUENCE s RENAME TO z; ALTER SEQUENCE z RENAME TO s'),
    ('ALTER SEQUENCE s SET SCHEMA elsewhere; ALTER SEQUENCE elsewhere.s SET SCHEMA public'),
    ('GRANT USAGE ON s TO PUBLIC'),
    ('COMMENT ON SEQUENCE s IS ''a comment'''),
    ('SELECT setval(''s'', 77)'),
    ('SELECT setval(''s'', 77, false)'),
    ('TRUNCATE t RESTART IDENTITY'),
    ('TRUNCATE t CONTINUE IDENTITY'),
    ('ALTER TABLE t SET UNLOGGED'),
    ('ALTER TABLE t SET LOGGED'),
    ('ALTER TABLE t ALTER id RESTART 3'),
    ('ALTER TABLE t ALTER id SET INCREMENT 2'),
    ('ALTER TABLE t ALTER id TYPE bigint'),
    ('ALTER TABLE t ALTER id DROP IDENTITY; ALTER TABLE t ALTER id ADD GENERATED ALWAYS AS IDENTITY'),
    ('DROP SEQUENCE s; CREATE SEQUENCE s');

\set draw 'SELECT nextval(''s''), nextval(''t_id_seq''), nextval(''t_n_seq''), lastval()'
SELECT step
FROM changes,
     (VALUES (1, 'ROLLBACK'), (2, 'ROLLBACK TO a'), (3, 'COMMIT')) e (k, ending),
     unnest(ARRAY[:'warm', 'BEGIN', 'SAVEPOINT a', command, 'SELECT currval(''t_n_seq'')', :'warm',
                  ending, :'draw',
                  CASE k WHEN 2 THEN 'COMMIT' END]) WITH ORDINALITY u (step, i)
ORDER BY n, k, i
\gexec

:warm
BEGIN; DROP SEQUENCE s;
SELECT lastval(); -- fails
ROLLBACK; :state
SELECT nextval('s');

CREATE TABLE twin (LIKE t INCLUDING IDENTITY INCLUDING DEFAULTS);
INSERT INTO twin (x) SELECT generate_series(1, 100);
SELECT max(id), max(n), lastval(), held('twin_id_seq') FROM twin;

-- Dead entries are swept as new ones are made, but not those of a DROP that
-- may yet be undone.
:warm
BEGIN; DROP TABLE t CASCADE;
SELECT format('CREATE SEQUENCE c%s', i), format('SELECT nextval(''c%s'')', i) FROM generate_series(1, 20) i
\gexec
ROLLBACK;
SELECT currval('t_id_seq'), nextval('t_id_seq');

:warm
DISCARD SEQUENCES;
SELECT currval('s'); -- fails
SELECT lastval(); -- fails
SELECT nextval('s'); :warm
BEGIN; DISCARD SEQUENCES; ROLLBACK;
SELECT currval('s'); -- fails
:warm
DISCARD PLANS; DISCARD TEMP; :routed
DISCARD ALL;
SELECT lastval(); -- fails
SELECT last_value, is_called FROM s;
SELECT setval('s', 1, false);
SELECT last_value, is_called FROM s;
SELECT currval('s'); -- fails
SELECT setval('s', 5), currval('s');
SELECT lastval(); -- fails
SELECT nextval('s'), setval('s', 9), lastval();
