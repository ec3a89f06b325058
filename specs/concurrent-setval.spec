# setval reaches a backend that holds a block by its next statement.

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
	DROP TABLE t;
	DROP SEQUENCE s;
	DROP EXTENSION seqlocal;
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
step a_snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_insert	{ INSERT INTO t DEFAULT VALUES RETURNING id; }
step a_next		{ SELECT nextval('s'); }
step a_currval	{ SELECT currval('s'), lastval(); }
step a_declare	{ DECLARE c CURSOR FOR SELECT nextval('s') FROM t; }
step a_fetch	{ FETCH c; }
step a_discard	{ DISCARD SEQUENCES; }
step a_commit	{ COMMIT; }

session b
setup
{
	LOAD 'seqlocal';
	SET seqlocal.max_age = '1h';
	SET seqlocal.statement_order = off;
}
step b_warm
{
	INSERT INTO t SELECT FROM generate_series(1, 1000);
	SELECT last_value > lastval() + 10 AS holds_block FROM s;
}
step b_load
{
	INSERT INTO t SELECT generate_series(1001, 5000);
	SELECT setval('s', max(id)) FROM t;
}
step b_reset	{ SELECT setval('s', 1, false); }
step b_position	{ SELECT last_value, is_called FROM s; }
step b_low		{ SELECT nextval('s') BETWEEN 2 AND 1000 AS started_over; }
step b_begin	{ BEGIN; }
step b_rollback	{ ROLLBACK; }
step b_claim
{
	INSERT INTO t SELECT generate_series(1001, last_value) FROM s;
	SELECT setval('s', max(id)) = (SELECT last_value FROM s) AS same FROM t;
}
step b_gap		{ SELECT nextval('s') - max(id) AS gap FROM t; }

# After a load of explicit ids, inserts carry on above them.
permutation a_warm b_load a_currval a_insert

# So they do in a transaction that is open, whatever its snapshot.
permutation a_begin a_warm b_load a_insert a_commit
permutation a_snapshot a_warm b_load a_insert a_commit

# A FETCH is a statement, though its cursor is older.
permutation a_warm a_begin a_declare a_fetch b_reset a_fetch a_commit

# setval takes effect before its transaction ends, and outlasts a rollback.
permutation a_warm b_begin b_reset a_next b_rollback a_next

# A reset is visible in the relation, and every backend starts over.
permutation a_warm b_warm b_reset b_position a_next b_low

# Giving a block back must not undo a setval, even one that left last_value
# as it was.
permutation a_warm b_reset a_discard b_position
permutation a_warm b_claim a_discard b_gap
