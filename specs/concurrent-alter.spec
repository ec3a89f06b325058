# ALTER SEQUENCE reaches a backend that holds a block.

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
	DROP SEQUENCE IF EXISTS s, renamed;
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
step a_next		{ SELECT nextval('s'); }
step a_insert	{ INSERT INTO t DEFAULT VALUES RETURNING id > 1000 AS fresh; }
step a_stride	{ SELECT - nextval('s') + nextval('s') AS stride; }
step a_currval	{ SELECT currval('s'), lastval(); }
step a_newest	{ SELECT nextval('s') > max(id) AS newest FROM t; }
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
step b_increment	{ ALTER SEQUENCE s INCREMENT 50; }
step b_reverse	{ ALTER SEQUENCE s INCREMENT -1; }
step b_limit	{ ALTER SEQUENCE s MAXVALUE 2 RESTART 2; }
step b_cycle	{ ALTER SEQUENCE s CYCLE; }
step b_unlogged	{ ALTER SEQUENCE s SET UNLOGGED; }
step b_owned	{ ALTER SEQUENCE s OWNED BY NONE; }
step b_rename	{ ALTER SEQUENCE s RENAME TO renamed; }
step b_commit	{ COMMIT; }
step b_rollback	{ ROLLBACK; }

permutation a_warm b_increment a_currval a_stride a_insert
permutation a_warm b_reverse a_stride
permutation a_warm b_limit a_next a_next b_cycle a_next

# Waiting, in either direction
permutation a_warm b_begin b_increment a_stride b_commit
permutation a_warm b_begin b_increment a_stride b_rollback a_insert
permutation a_begin a_warm b_increment a_stride a_commit a_stride

# b's value lies beyond a's block, so a passes it only by leaving that block.
permutation a_warm b_insert a_newest b_unlogged a_newest
permutation a_warm b_insert b_owned a_newest

permutation a_warm b_rename a_next a_insert
