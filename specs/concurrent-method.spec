# A change of access method reaches backends that are using the sequence.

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
}
teardown
{
	SET client_min_messages = error;
	DROP TABLE t;
	DROP SEQUENCE s;
	DROP EXTENSION IF EXISTS seqlocal;
}

session a
setup
{
	LOAD 'seqlocal';
	SET seqlocal.max_age = '1h';
	SET seqlocal.statement_order = off;
}
step a_warm
{
	INSERT INTO t SELECT FROM generate_series(1, 1000);
	SELECT last_value > lastval() + 10 AS holds_block FROM s;
}
step a_begin	{ BEGIN; }
step a_next		{ SELECT nextval('s'); }
step a_currval	{ SELECT currval('s'), lastval(); }
step a_newest	{ SELECT nextval('s') > max(id) AS newest FROM t; }
step a_create	{ CREATE SEQUENCE added USING seqlocal; }
step a_drop		{ DROP SEQUENCE added; }
step a_commit	{ COMMIT; }

session b
setup
{
	LOAD 'seqlocal';
	SET seqlocal.max_age = '1h';
	SET seqlocal.statement_order = off;
}
step b_begin	{ BEGIN; }
step b_insert	{ INSERT INTO t DEFAULT VALUES; }
step b_builtin	{ ALTER SEQUENCE s SET ACCESS METHOD builtin; }
step b_seqlocal	{ ALTER SEQUENCE s SET ACCESS METHOD seqlocal; }
step b_unlabel	{ SECURITY LABEL FOR seqlocal ON SEQUENCE s IS NULL; }
step b_setval	{ SELECT setval('s', 5000); }
step b_labels	{ SELECT count(*) FROM pg_seclabel WHERE provider = 'seqlocal'; }
step b_remove	{ DROP EXTENSION seqlocal; }
step b_commit	{ COMMIT; }
step b_rollback	{ ROLLBACK; }

# b's value lies beyond a's block, so a passes it only by leaving that block.
permutation a_warm b_insert a_newest b_builtin a_currval a_newest a_warm
permutation a_warm b_insert b_unlabel a_newest a_warm
permutation a_warm b_insert b_remove a_newest a_warm

permutation b_builtin a_warm b_seqlocal a_currval a_next a_warm

# A block does not survive a round trip that its holder slept through.
permutation a_warm b_builtin b_insert b_seqlocal a_newest

# A setval outlasts the rollback of the switch under which it ran.
permutation a_warm b_begin b_builtin b_setval b_rollback a_next

# DROP EXTENSION waits for a sequence that it cannot see yet.
permutation a_begin a_create b_remove a_commit b_labels a_drop

# Waiting, in either direction
permutation a_warm b_begin b_builtin b_insert a_newest b_commit a_warm
permutation a_warm b_begin b_builtin a_newest b_rollback a_warm
permutation a_begin a_warm b_builtin a_next a_commit a_warm
permutation a_begin a_warm b_unlabel a_next a_commit a_warm
