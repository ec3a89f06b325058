-- Privileges, locks, and the states in which a call must fail

CREATE ROLE alice; CREATE ROLE staff;
\set fails '\\echo :LAST_ERROR_SQLSTATE'

SET ROLE alice;
SELECT nextval('s'); -- fails
:fails
SELECT currval('s'); -- fails
SELECT lastval(); -- fails
SELECT setval('s', 1); -- fails
RESET ROLE; :routed

GRANT SELECT ON s TO alice; SET ROLE alice;
SELECT currval('s'), lastval();
SELECT nextval('s'); -- fails
RESET ROLE; REVOKE ALL ON s FROM alice; GRANT UPDATE ON s TO alice; SET ROLE alice;
SELECT nextval('s');
SELECT currval('s'); -- fails
RESET ROLE; REVOKE ALL ON s FROM alice;

-- An identity column needs no privilege on its sequence; a serial does.
GRANT INSERT, SELECT ON t TO alice; SET ROLE alice;
INSERT INTO t (n) VALUES (1) RETURNING id;
INSERT INTO t DEFAULT VALUES; -- fails
SELECT nextval('t_id_seq'); -- fails
SELECT lastval(); -- fails
RESET ROLE; :warm

-- One expression, evaluated as different roles within a transaction
CREATE FUNCTION draw() RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN RETURN nextval('s'); END $$;
CREATE FUNCTION draw_as_owner() RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER
AS $$ BEGIN RETURN draw(); END $$;
BEGIN; SET LOCAL ROLE alice;
SELECT draw_as_owner(), draw_as_owner();
SELECT draw_as_owner(), draw(); -- fails
ROLLBACK; :routed
SELECT nextval('s'), set_config('role', CASE i WHEN 3 THEN 'alice' ELSE 'none' END, true)
    FROM generate_series(1, 5) i; -- fails
:routed

-- Privileges that come and go within a transaction
GRANT USAGE ON s TO staff; GRANT staff TO alice;
BEGIN;
SET LOCAL ROLE alice; SELECT draw(); RESET ROLE;
SAVEPOINT a; REVOKE staff FROM alice; SET LOCAL ROLE alice;
SELECT draw(); -- fails
ROLLBACK TO a; SET LOCAL ROLE alice; SELECT draw(); RESET ROLE;
SAVEPOINT b; REVOKE USAGE ON s FROM staff; SET LOCAL ROLE alice;
SELECT draw(); -- fails
ROLLBACK TO b; SET LOCAL ROLE alice; SELECT draw();
COMMIT; :state

REVOKE EXECUTE ON FUNCTION nextval, currval, lastval, setval(regclass, bigint) FROM PUBLIC;
SET ROLE alice;
SELECT nextval('s') FROM t WHERE x < 0; -- fails
:fails
SELECT currval('s'); -- fails
SELECT lastval(); -- fails
SELECT setval('s', 1); -- fails
INSERT INTO t (n) VALUES (1) RETURNING id;
RESET ROLE;
GRANT EXECUTE ON FUNCTION nextval TO staff;
SET ROLE alice; SELECT nextval('s'); RESET ROLE; :warm

ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY p ON t USING (nextval('s') > 0);
SET ROLE alice; SELECT count(*) FROM t; INSERT INTO t (n) VALUES (1); RESET ROLE; :routed

CREATE TEMP SEQUENCE temporary; CALL warm('temporary');
BEGIN; SELECT draw(), draw();
SET TRANSACTION READ ONLY;
SELECT nextval('temporary'), setval('temporary', 5), currval('s'), lastval();
SAVEPOINT a;
SELECT draw(); -- fails
:fails
ROLLBACK TO a;
SELECT setval('s', 1); -- fails
ROLLBACK; :routed
SELECT nextval('s'), CASE i WHEN 3 THEN set_config('transaction_read_only', 'on', true) END
    FROM generate_series(1, 5) i; -- fails
:routed

-- A function that lies about being parallel safe, run by the leader
CREATE TABLE big WITH (parallel_workers = 1) AS SELECT 1 AS i;
ALTER FUNCTION draw PARALLEL RESTRICTED;
SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
CREATE FUNCTION both_modes() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v bigint;
BEGIN
    v := draw() + draw();
    PERFORM draw() FROM big WHERE md5(i::text) <> '';
END
$$;
SELECT both_modes(); -- fails
:fails
RESET ALL; :routed

-- The lock outlasts the savepoint that took it.
\set locks 'SELECT relation::regclass, mode FROM pg_locks WHERE relation IN (SELECT seqrelid FROM pg_sequence) ORDER BY 1, 2;'
BEGIN; :locks
SAVEPOINT a; SELECT nextval('s'), nextval('b'); ROLLBACK TO a; :locks
SELECT currval('t_id_seq'); :locks
COMMIT; :locks

SELECT nextval('t'); -- fails
:fails
SELECT currval('t'); -- fails
SELECT setval('t', 1); -- fails
SELECT nextval(0); -- fails
SELECT setval('s', 0); -- fails
:fails
:released
