# A block in hand is no licence to draw: REVOKE and DROP still take effect.

setup
{
	LOAD 'seqlocal';
	SET client_min_messages = error;
	CREATE EXTENSION seqlocal;
	RESET client_min_messages;
}
setup
{
	CREATE SEQUENCE s USING seqlocal;
	CREATE TABLE t (id bigint PRIMARY KEY DEFAULT nextval('s'));
	CREATE ROLE regress_seqlocal_clerks;
	CREATE ROLE regress_seqlocal_clerk IN ROLE regress_seqlocal_clerks;
	GRANT INSERT ON t TO regress_seqlocal_clerk;
	GRANT SELECT ON s TO regress_seqlocal_clerk;
	GRANT USAGE ON s TO regress_seqlocal_clerks;
}
teardown
{
	SET client_min_messages = error;
	DROP TABLE t;
	DROP SEQUENCE IF EXISTS s;
	DROP ROLE regress_seqlocal_clerk, regress_seqlocal_clerks;
	DROP EXTENSION seqlocal;
}

session a
setup
{
	LOAD 'seqlocal';
	SET seqlocal.max_age = '1h';
	SET seqlocal.statement_order = off;
	SET ROLE regress_seqlocal_clerk;
}
step a_warm
{
	INSERT INTO t SELECT FROM generate_series(1, 1000);
	SELECT last_value > lastval() + 10 AS holds_block FROM s;
}
step a_begin	{ BEGIN; }
step a_next		{ SELECT nextval('s'); }
step a_fresh	{ SELECT nextval('s') > 1000 AS fresh; }
step a_insert	{ INSERT INTO t DEFAULT VALUES; }
step a_lastval	{ SELECT lastval(); }

# The first lock that a transaction takes on a relation makes it catch up with
# catalog changes; a builtin sequence notices a REVOKE no sooner.
step a_catch_up	{ SELECT FROM pg_am LIMIT 0; }
step a_commit	{ COMMIT; }
teardown		{ RESET ROLE; }

session b
setup
{
	LOAD 'seqlocal';
	SET seqlocal.max_age = '1h';
	SET seqlocal.statement_order = off;
}
step b_begin	{ BEGIN; }
step b_revoke	{ REVOKE USAGE ON s FROM regress_seqlocal_clerks; }
step b_blind	{ REVOKE SELECT ON s FROM regress_seqlocal_clerk; }
step b_expel	{ REVOKE regress_seqlocal_clerks FROM regress_seqlocal_clerk; }
step b_grant	{ GRANT UPDATE ON s TO regress_seqlocal_clerk; }
step b_drop		{ DROP SEQUENCE s CASCADE; }
step b_create
{
	CREATE SEQUENCE s USING seqlocal;
	GRANT USAGE ON s TO regress_seqlocal_clerk;
}
step b_commit	{ COMMIT; }
step b_rollback	{ ROLLBACK; }

permutation a_warm b_revoke a_next a_insert a_lastval b_blind a_lastval b_grant a_fresh
permutation a_warm b_expel a_next
permutation a_begin a_warm b_revoke a_catch_up a_next a_commit
permutation a_begin a_warm b_expel a_catch_up a_next a_commit
permutation a_warm b_begin b_revoke a_next b_rollback a_fresh
permutation a_warm b_begin b_revoke a_next b_commit a_next

permutation a_warm b_drop a_next a_lastval b_create a_next
permutation a_begin a_warm b_drop a_next a_commit a_next
permutation a_warm b_begin b_drop a_fresh b_rollback
