# A restart reaches a backend that holds a block once it commits, and only then.

setup
{
	LOAD 'seqlocal';
	SET client_min_messages = error;
	CREATE EXTENSION seqlocal;
	RESET client_min_messages;
}
setup
{
	SET seqlocal.default_access_method = seqlocal;
	CREATE TABLE t (id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY);
}
teardown
{
	DROP TABLE t;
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
	SELECT last_value > lastval() + 10 AS holds_block FROM t_id_seq;
}
step a_begin	{ BEGIN; }
step a_snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS one; }
step a_next		{ SELECT nextval('t_id_seq'); }
step a_insert	{ INSERT INTO t DEFAULT VALUES RETURNING id; }
step a_fresh	{ SELECT nextval('t_id_seq') > max(id) AS fresh FROM t; }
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
	SELECT last_value > lastval() + 10 AS holds_block FROM t_id_seq;
}
step b_begin	{ BEGIN; }
step b_savepoint	{ SAVEPOINT p; }
step b_restart	{ ALTER SEQUENCE t_id_seq RESTART; }
step b_column	{ ALTER TABLE t ALTER id RESTART WITH 7000; }
step b_truncate	{ TRUNCATE t RESTART IDENTITY; }
step b_next		{ SELECT nextval('t_id_seq'); }
step b_fresh	{ SELECT nextval('t_id_seq') > max(id) AS fresh FROM t; }
step b_undo		{ ROLLBACK TO p; }
step b_commit	{ COMMIT; }
step b_rollback	{ ROLLBACK; }

permutation a_warm b_restart a_next
permutation a_warm b_truncate a_insert
permutation a_warm b_column a_insert
permutation a_warm a_snapshot b_restart a_next a_commit

# A draw waits for an uncommitted restart, although it needs only the block.
permutation a_warm b_begin b_restart a_next b_commit
permutation a_warm b_begin b_truncate a_next b_commit

# A restart waits for a transaction that drew from a block.
permutation a_warm a_begin a_next b_restart a_next a_commit a_next

# After a rollback, nobody repeats a value: not from the old block, and not from
# one that was reserved after the restart.
permutation a_warm b_begin b_restart b_next a_fresh b_rollback a_warm b_fresh
permutation a_warm b_begin b_truncate b_warm b_rollback b_fresh a_fresh
permutation a_warm b_begin b_savepoint b_truncate b_warm a_fresh b_undo b_fresh b_commit

# A block from before a restart cannot go back, even when the new storage has
# reached the same position.
permutation a_warm b_truncate b_warm a_discard a_fresh
