# What other commands do to widen_concurrently, and it to them.

use strict;
use warnings;

use Concurrently qw(call wait_until wait_for_blocker phase damage);
use List::Util qw(pairs);
use Midway qw($node $session $keeper $worker $TABLES $SPARSE $ROWS $TYPE start_server begin_case
  stop_in_index stop_before_switch overtake go_on ends_well);
use SeqlocalDraws qw(connect_to);
use Test::More;
use Widening qw($NARROW trigger);

start_server();

# What is done just before the switch => the error of the call, or its notice
for my $case (
	pairs 'UPDATE t SET n = -n; DELETE FROM t WHERE id > 950; UPDATE parts SET k = 3 - k' => q{},
	'SET LOCAL session_replication_role = replica; UPDATE t SET n = -n' => q{},
	'UPDATE t SET n = -n; REFRESH MATERIALIZED VIEW CONCURRENTLY m' => q{},
	'CREATE VIEW v AS SELECT id FROM t; ALTER TABLE t ADD CHECK (id > 0); DROP INDEX gated' => q{},
	'REINDEX TABLE t' => q{},
	'UPDATE t SET n = -n; REFRESH MATERIALIZED VIEW m' => 'anew',
	'TRUNCATE t, parts; INSERT INTO t DEFAULT VALUES' => 'anew',
	'CLUSTER t USING t_pkey' => 'anew',
	'VACUUM FULL' => 'anew',
	'ALTER TABLE t ADD z int DEFAULT 7' => '55000',
	'ALTER TABLE t DROP body' => '55000',
	'ALTER TABLE parts RENAME k TO kk' => '55000',
	'CREATE INDEX ON t (n)' => '55000',
	'DROP INDEX gated; CREATE INDEX gated ON t (gate(id), md5(body) DESC)' => '55000',
	'CREATE TABLE part3 PARTITION OF parts FOR VALUES IN (3); INSERT INTO parts VALUES (1, 3)' => '55000',
	'DROP TABLE part2' => '55000',
	'ALTER TABLE t DISABLE TRIGGER ALL; UPDATE t SET n = -n; ALTER TABLE t ENABLE TRIGGER ALL' => '55000')
{
	begin_case();
	stop_before_switch();
	$session->query($case->key);
	my $rows = $session->query($ROWS);
	my $result = go_on();

	is($result->{state} || (grep { /anew/ } @{ $result->{notices} }) && 'anew' || q{}, $case->value, $case->key);
	if ($result->{state})
	{
		is($session->query("$TYPE; $ROWS"), "integer\n$rows", 'the tables are untouched');
		$worker->query(call('s'));
	}
	ends_well($rows, 'all is widened in the end');
}

subtest 'a table that is emptied while its index is built' => sub {
	begin_case();
	stop_in_index();
	$session->query('TRUNCATE t, parts');
	my $rows = $session->query($ROWS);

	is(go_on()->{message}, undef, 'the loss of its toasted values is no error');
	ends_well($rows, 'it is copied anew');
};

subtest 'an index that is rebuilt because its function has changed' => sub {
	my $KEY = 'CREATE OR REPLACE FUNCTION key(int) RETURNS int IMMUTABLE RETURN $1 + %d';

	for my $rebuild ('REINDEX INDEX keyed', 'DROP INDEX keyed; CREATE UNIQUE INDEX keyed ON t (key(n))')
	{
		begin_case($TABLES . sprintf "$KEY; CREATE UNIQUE INDEX keyed ON t (key(n)); CREATE INDEX twin ON t (key(n))", 0);
		stop_before_switch();
		$session->query(sprintf "$KEY; $rebuild", 5000);
		go_on();
		is($session->query("DROP INDEX twin; $TYPE") . $session->attempt('INSERT INTO t (n) VALUES (7)')->{state} . damage($session),
			'bigint23505', "$rebuild is not undone");
	}
};

# Each of these locks a table, and then something that the call has.
subtest 'no command waits for an index build or a comparison' => sub {
	my $TYPES = $TABLES . q{CREATE DOMAIN d AS int; CREATE TYPE e AS ENUM (); ALTER TABLE t ADD d d, ADD e e;
		CREATE FUNCTION own(int) RETURNS int IMMUTABLE RETURN $1;
		DROP INDEX gated; CREATE INDEX gated ON t (gate(id), own(n))};

	for my $case (
		pairs 'ALTER DOMAIN d ADD CHECK (VALUE > 0)' => q{},
		'DROP INDEX gated; DROP FUNCTION own CASCADE' => q{},
		'ALTER TABLE t DROP e; DROP TYPE e CASCADE' => '55000',
		'DROP TABLE part2; DROP MATERIALIZED VIEW m' => '55000')
	{
		begin_case($TYPES);
		stop_in_index();
		is($session->attempt(q{SET LOCAL lock_timeout = '30 s'; } . $case->key)->{message}, undef, $case->key);
		is(go_on()->{state} . damage($session), $case->value, 'the call goes on, or ends');
	}

	begin_case($TYPES);
	$worker->query('SET vacuum_cost_delay = 20; SET vacuum_cost_limit = 1');
	$worker->start(call('s'));
	wait_until($session, phase('s') . q{ = 'comparing' AND EXISTS (SELECT FROM seqlocal.widen_progress
		WHERE relation = 't'::regclass AND blocks_done < blocks_remaining)});
	$session->query('ALTER DOMAIN d ADD CHECK (VALUE > 0); SELECT pg_cancel_backend(' . $worker->pid . ')');
	like("@{ $worker->result->{notices} }", qr/making way/, 'the comparison is broken off');
	$worker->query('RESET vacuum_cost_delay; RESET vacuum_cost_limit');

	begin_case(q{CREATE SEQUENCE s AS int; CREATE TABLE t (id int DEFAULT nextval('s'));
		CREATE TABLE u (t int); INSERT INTO t SELECT generate_series(1, 1000); INSERT INTO u TABLE t;
		CREATE INDEX ON t (gate(id))});
	stop_before_switch(q{'{u.t}'});
	$session->query('BEGIN; LOCK u');
	wait_until($keeper, '(SELECT wait_event FROM pg_stat_get_activity(' . $worker->pid . q{)) IS NOT NULL});
	$keeper->query('COMMIT');
	is($session->attempt('DROP SEQUENCE s CASCADE; COMMIT')->{state}, q{}, 'nor for ever, to drop the sequence');
	like($worker->result->{state}, qr/^(?:55000|42P01)$/, 'which ends it too');
};

subtest 'an index that gives its name to another before it is built' => sub {
	begin_case("$TABLES CREATE FUNCTION own(int) RETURNS int IMMUTABLE RETURN \$1; CREATE INDEX later ON t (own(n), id)");
	stop_in_index();
	$session->query('DROP FUNCTION own CASCADE; CREATE INDEX later ON t (n)');
	is(go_on()->{state}, '55000', 'ends the call as any new index does');
};

subtest 'a table that only an unrelated view uses' => sub {
	begin_case(join q{}, $TABLES,
		map { "CREATE TABLE $_ (j jsonb); CREATE VIEW v$_ AS SELECT x FROM $_, jsonb_to_record(j) r (x int);" } qw(a b));
	$worker->query(q{SET deadlock_timeout = '1 min'});
	$session->query('BEGIN; TRUNCATE b');
	$worker->start(call('s'));
	wait_until($keeper, '(SELECT wait_event FROM pg_stat_get_activity(' . $worker->pid . q{)) ~ 'relation|Extension'});
	is($session->attempt('TRUNCATE a; COMMIT')->{message}, undef, 'is not waited for while another is locked');
	is(go_on()->{message}, undef, 'and the call goes on');
	$worker->query('RESET deadlock_timeout');
};

subtest 'several at once' => sub {
	my $other = connect_to($node);
	begin_case("$TABLES ALTER TABLE t ADD second serial");

	stop_in_index();
	like($session->attempt(call('t_second_seq'))->{message}, qr/table \w+\.t is being widened for sequence/, 'not on one table');
	$other->query("CREATE SCHEMA other; SET search_path = other, public; $TABLES" =~ s/CREATE INDEX gated.*//r);
	$other->query(call('s'));
	$session->query('UPDATE t SET n = -n WHERE id < 800');
	my $rows = $session->query($ROWS);

	go_on();
	is($other->query("$TYPE; DROP SCHEMA other CASCADE"), 'bigint', 'but on two');
	ends_well($rows, 'and the first goes on');
};

subtest 'an obstacle that comes after the rehearsal' => sub {
	my $BROKEN = $NARROW . trigger('BEGIN PERFORM f(NEW.id); RETURN NEW; END');

	begin_case();
	stop_before_switch();
	$session->query($BROKEN);
	like(go_on()->{message}, qr/function \w+\.fired/, 'is found at the switch');
	is($session->query("$TYPE; SELECT seqlocal.cancel_widen('s')"), "integer\nt", 'and nothing is widened');

	begin_case();
	stop_before_switch();
	$keeper->query(q{CREATE TABLE u (t int DEFAULT nextval('s'::text))});
	wait_for_blocker($session, $worker);
	$keeper->query('COMMIT');
	like(go_on()->{message}, qr/column t of table \w+\.u/, 'also from the transaction that it waits for');

	my ($late) = overtake(begin_case($SPARSE), '20 s', 't');

	$late->query("$BROKEN COMMIT");
	like(go_on()->{message}, qr/function \w+\.fired/, 'or queues behind');
};

done_testing();
