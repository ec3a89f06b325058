# Switching a whole schema does not wait for transactions that draw values, so
# backends can disagree about a sequence's method.

setup
{
	LOAD 'seqlocal';
	SET client_min_messages = error;
	CREATE EXTENSION seqlocal;
	RESET client_min_messages;
}
setup
{
	CREATE SCHEMA app;
	SET search_path = app;
	CREATE SEQUENCE s USING seqlocal;
	CREATE TABLE t (id bigint PRIMARY KEY DEFAULT nextval('s'));
}
teardown
{
	DROP TABLE t;
	DROP SEQUENCE s;
	DROP SCHEMA app;
	DROP EXTENSION seqlocal;
}

session a
setup
{
	LOAD 'seqlocal';
	SET seqlocal.max_age = '1h';
	SET seqlocal.statement_order = off;
	SET search_path = app;
}
step a_warm
{
	INSERT INTO t SELECT FROM generate_series(1, 1000);
	SELECT last_value > lastval() + 10 AS holds_block FROM s;
}
step a_begin	{ BEGIN; }
step a_next		{ SELECT nextval('s'); }
step a_newest	{ SELECT nextval('s') > max(id) AS newest FROM t; }
step a_setval	{ SELECT setval('s', 5000); }
step a_commit	{ COMMIT; }

session b
setup
{
	LOAD 'seqlocal';
	SET seqlocal.max_age = '1h';
	SET seqlocal.statement_order = off;
	SET search_path = app;
}
step b_warm
{
	INSERT INTO t SELECT FROM generate_series(1, 1000);
	SELECT last_value > lastval() + 10 AS holds_block FROM s;
}
step b_insert	{ INSERT INTO t DEFAULT VALUES; }
step b_next		{ SELECT nextval('s'); }
step b_cache	{ ALTER SEQUENCE s CACHE 100; }
step b_builtin	{ SELECT * FROM seqlocal.set_schema_access_method('app', 'builtin'); }
step b_seqlocal	{ SELECT * FROM seqlocal.set_schema_access_method('app', 'seqlocal'); }

# A block is left by the next statement, even in an open transaction.  b's value
# lies beyond a's block, so a passes it only by leaving that block.
permutation a_begin a_warm b_insert b_builtin a_newest a_warm a_commit

# An open transaction has blocks once it ends, at the latest.
permutation b_builtin a_begin a_next b_seqlocal a_next a_commit a_warm

# A setval voids blocks that its backend does not know can exist.  The first one
# fills a's caches, so that the second has no reason to catch up with the switch.
permutation b_builtin a_begin a_next a_setval b_seqlocal b_warm a_setval b_next a_commit

# With a CACHE, the switch waits, and voids what the server has cached.
permutation b_builtin b_cache a_begin a_next b_seqlocal a_next a_commit b_builtin a_next
