# Who waits for a gapless counter, and who does not.

setup
{
	LOAD 'seqlocal';
	SET client_min_messages = error;
	CREATE EXTENSION seqlocal;
	RESET client_min_messages;
}
setup
{
	CREATE SEQUENCE s USING gapless;
}
teardown
{
	SET client_min_messages = error;
	DROP SEQUENCE s;
	DROP EXTENSION seqlocal;
}

session a
setup				{ LOAD 'seqlocal'; SET deadlock_timeout = '1h'; BEGIN; }
step a_next			{ SELECT nextval('s'); }
step a_x			{ SELECT seqlocal.next_in('s', 'x'); }
step a_y			{ SELECT seqlocal.next_in('s', 'y'); }
step a_save			{ SAVEPOINT p; }
step a_undo			{ ROLLBACK TO p; }
step a_commit		{ COMMIT; }
step a_again		{ COMMIT AND CHAIN; }
step a_rollback		{ ROLLBACK; }

session b
setup				{ LOAD 'seqlocal'; SET deadlock_timeout = '10ms'; }
step b_begin		{ BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1 AS snapshot; }
step b_next			{ SELECT nextval('s'); }
step b_x			{ SELECT seqlocal.next_in('s', 'x'); }
step b_y			{ SELECT seqlocal.next_in('s', 'y'); }
step b_setval		{ SELECT setval('s', 10); }
step b_read			{ SELECT scope, last_value FROM seqlocal.counters ORDER BY 1; }
step b_end			{ END; }

# A race for a scope's first number, with either outcome
permutation a_x b_x a_commit
permutation a_x b_x a_rollback

# Other scopes and readers do not wait.
permutation a_x a_again a_x b_y b_next b_read a_commit

# A waiter gets the latest number, whatever its snapshot.
permutation a_next a_again b_begin a_next b_next a_commit b_end

# A savepoint releases only what was locked after it.
permutation a_x a_again a_save a_x b_x a_undo a_x a_commit
permutation a_x a_save a_x b_x a_undo a_commit

# setval takes its turn.
permutation a_next b_setval a_again a_next a_commit

# A deadlock's victim leaves no gap.
permutation b_begin a_x b_y a_y(b_x) b_x(*) b_end a_commit
