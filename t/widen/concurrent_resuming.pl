# What an unfinished widen_concurrently leaves, and how it is resumed or removed.

use strict;
use warnings;

use Concurrently qw(call wait_until wait_at_gate traces dump_of);
use HealthReport qw(cured);
use Midway qw($node $session $keeper $worker $TABLES $SPARSE $ROWS $TYPE $SHADOW start_server
  connect_all begin_case stop_in_index stop_before_switch go_on interrupt ends_well);
use PostgreSQL::Test::Utils qw(command_ok);
use Test::More;

start_server();

sub toast_chunks
{
	return $session->query('SELECT count(*) FROM '
		  . $session->query(q{SELECT reltoastrelid::regclass FROM pg_class WHERE oid = 't'::regclass}));
}

subtest 'while it runs, and after it is given up' => sub {
	begin_case();
	my $STATE = q{SELECT count(*) FROM pg_class UNION ALL SELECT count(*) FROM pg_attribute
		UNION ALL SELECT count(*) FROM pg_depend UNION ALL SELECT count(*) FROM pg_publication_tables
		UNION ALL SELECT count(*) FROM pg_class WHERE relhastriggers
		UNION ALL SELECT count(*) FROM pg_ls_dir('base/5') AS f WHERE f ~ '^\d+$' AND (pg_stat_file('base/5/' || f)).size > 0};
	my @before = ($session->query($STATE), toast_chunks());
	my $dump = dump_of($node, 'postgres');

	stop_in_index();
	is( $session->query(
			q{SELECT sequence, pid, phase, relation, blocks_done > 10, blocks_remaining, lock_tries >= 2
			  FROM seqlocal.widen_progress}),
		's|' . $worker->pid . '|building indexes|t|t|0|t', 'the view shows it');
	is($session->attempt($_)->{state}, '55006', "no second one: $_")
	  for call('s'), q{SELECT seqlocal.widen('s')}, q{SELECT seqlocal.cancel_widen('s')};
	is_deeply(dump_of($node, 'postgres'), $dump, 'no dump shows it');
	is($session->query('SELECT count(*) FROM pg_publication_tables'), 3, 'nor any publication');
	is($session->query(q{SELECT count(*) FROM seqlocal.health(current_schema::regnamespace)}), 0, 'nor health');
	is($session->attempt('SET LOCAL ROLE auditor; TABLE ' . $session->query("SELECT $SHADOW"))->{state},
		'55000', 'nobody reads the copy');
	cmp_ok(toast_chunks(), '>', $before[1], 'rows that have outgrown a page have toasted values');

	is(interrupt(), '57014', 'it is cancelled');
	is($session->query('SELECT sequence, pid, phase FROM seqlocal.widen_progress'), 's||interrupted', 'and listed');
	is($session->query(q{SELECT seqlocal.cancel_widen('s')}), 't', 'cancel_widen removes it');
	is_deeply([ $session->query($STATE), toast_chunks() ], \@before, 'without a trace');
};

subtest 'resuming' => sub {
	begin_case("$TABLES CREATE TABLE audit (t int, k int) PARTITION BY LIST (k); CREATE TABLE audit1 PARTITION OF audit DEFAULT;
		CREATE TABLE former (t int CONSTRAINT tie REFERENCES t)");
	$session->query(q{SELECT pg_create_logical_replication_slot('slot', 'test_decoding')});
	stop_before_switch(q{'{audit.t}'});
	interrupt();
	my $file = $session->query("SELECT pg_relation_filenode($SHADOW)");

	is( $session->query(
			q{SELECT count(*) FROM pg_logical_slot_get_changes('slot', NULL, NULL, 'include-rewrites', 'on')
			  WHERE data !~ '^(BEGIN|COMMIT)'; SELECT FROM pg_drop_replication_slot('slot')}), "0\n", 'nothing is decoded');
	$session->script(
		'DELETE FROM t WHERE id > 100 AND id % 100 IN (1, 2) AND id < 500', 'UPDATE t SET n = -n WHERE id > 700',
		'ALTER TABLE former DROP CONSTRAINT tie',
		'VACUUM (FREEZE, ANALYZE)', 'REINDEX DATABASE postgres', "VACUUM FREEZE ${\ $session->query(qq{SELECT $SHADOW})}");
	my $rows = $session->query($ROWS);

	cured($session, 's unfinished_widening', qr/interrupted/, 'a forgotten one');
	ends_well($rows, 'the changes in between are there');
	is($session->query(q{SELECT pg_relation_filenode('t'), pg_typeof(max(t)) FROM audit}),
		"$file|bigint", 'it went on with the same copy, and the same "also"');
	is($session->query('SELECT pg_typeof(max(t)) FROM former'), 'integer', 'but without a column that no longer refers to the key');
	$session->query('TRUNCATE parts; DELETE FROM t');
	is(toast_chunks(), 0, 'no toasted value has leaked');
};

subtest 'resuming, without "also"' => sub {
	begin_case(
		"$TABLES CREATE TABLE renamed (t int); CREATE TABLE bare (t int, k int) PARTITION BY LIST (k);
		CREATE TABLE wide (t bigint PRIMARY KEY); CREATE TABLE beyond (t int REFERENCES wide);
		CREATE TABLE retyped (t int); CREATE TABLE dropped (t int)");
	stop_before_switch(q{'{renamed.t, bare.t, wide.t, retyped.t, dropped.t}'});
	interrupt();
	$session->query('ALTER TABLE renamed RENAME t TO u; ALTER TABLE retyped ALTER t TYPE text; DROP TABLE dropped');
	$worker->query(call('s'));
	is( $session->query(
			'SELECT pg_typeof((NULL::renamed).u), pg_typeof((NULL::bare).t), pg_typeof((NULL::beyond).t), pg_typeof((NULL::retyped).t)'),
		'bigint|bigint|bigint|text', 'widens what is left of those columns');
};

subtest 'a cancel between writing a page and noting it' => sub {
	begin_case();
	stop_before_switch();
	$session->query('SELECT pg_advisory_lock(1); UPDATE t SET n = -n WHERE id > 800');
	my $rows = $session->query($ROWS);

	wait_at_gate($session);
	interrupt();
	$session->query('SELECT pg_advisory_unlock(1)');
	is($worker->attempt(call('s'))->{message}, undef, 'leaves a copy that can be used');
	ends_well($rows, 'with each row once');
};

subtest 'a copy that outlives its table' => sub {
	my $schema = begin_case("$TABLES CREATE ACCESS METHOD alias TYPE TABLE HANDLER heap_tableam_handler; CREATE ROLE gone;
		CREATE TABLE u (t int REFERENCES t) USING alias; ALTER TABLE u OWNER TO gone");
	my $oid = $session->query("GRANT USAGE ON SCHEMA $schema TO PUBLIC; GRANT ALL ON t TO PUBLIC; SELECT 'u'::regclass::oid");

	stop_before_switch();
	interrupt();
	$session->script('DROP TABLE u; DROP ACCESS METHOD alias', 'VACUUM (INDEX_CLEANUP) pg_class');
	is($session->attempt('DROP ROLE gone')->{state}, '2BP01', 'keeps its owner');
	$node->stop;
	command_ok([ 'pg_resetwal', "--next-oid=$oid", $node->data_dir ], 'the OIDs wrap around');
	$node->start;
	connect_all(search_path => "$schema, public");
	is($session->query(q{CREATE TABLE unrelated (t int); SELECT 'unrelated'::regclass::oid}), $oid, 'to that of the table');
	$worker->query(call('s'));
	is($session->query('SELECT pg_typeof(max(t)) FROM unrelated; DROP ROLE gone') . traces($session), 'integer', 'which is left alone');
};

subtest 'VACUUM of a copy that has fallen behind' => sub {
	begin_case("$TABLES CREATE INDEX ON t USING brin (md5(body)) WITH (pages_per_range = 1)");
	stop_before_switch();
	my $size = $session->query("SELECT pg_relation_size($SHADOW)");

	$session->query('INSERT INTO t (body) SELECT noise(i, 9000) FROM generate_series(1, 500) i');
	wait_until($session, "pg_relation_size($SHADOW) > $size AND (SELECT blocks_remaining = 0 FROM seqlocal.widen_progress)");
	interrupt();
	$session->script('DELETE FROM t WHERE id > 1000', 'VACUUM t');
	is($session->attempt('VACUUM FREEZE ' . $session->query("SELECT $SHADOW"))->{message}, undef, 'reads no toasted value');
	$session->query(q{SELECT seqlocal.cancel_widen('s')});
};

subtest 'a copy that differs' => sub {
	my $forged = sub {
		my ($column, $value) = @_;

		return "UPDATE pg_attribute SET attmissingval = array_in('{$value}', atttypid, -1) "
		  . "WHERE attrelid = 't'::regclass AND attname = '$column'";
	};

	for my $harm (
		q{SELECT heap_force_kill('t', '{"(1,1)"}')},
		$forged->(number => 8),
		map { $forged->(string => $_) } '8 starts it, 7', '7 starts it, 8')
	{
		begin_case("$TABLES ALTER TABLE t ADD number int DEFAULT 7, ADD string text DEFAULT '7 starts it, 7'");
		stop_in_index();
		$session->query($harm);
		my $rows = $session->query($ROWS);

		is(go_on()->{state} . $session->query($TYPE), 'XX001integer', "is refused: $harm");
		$worker->query(call('s'));
		is($session->query($ROWS), $rows, 'the next call starts over');
	}
};

subtest 'a full disk' => sub {
	begin_case();
	my $rows = $session->query($ROWS);

	$worker->query('SET test.disk = full');
	is($worker->attempt(call('s'))->{state}, '53100', 'is reported');
	is($session->query("SELECT pg_relation_size($SHADOW); $TYPE"), "0\ninteger", 'and the space is given back');

	# On a disk that is full, a change to the catalogs may fail too.
	$worker->query(q{SET lock_timeout = '1 s'});
	$worker->query(q{ALTER FUNCTION gate SET lock_timeout = 0});
	stop_in_index();
	$keeper->query('BEGIN; LOCK pg_class IN SHARE MODE; SELECT pg_advisory_unlock(1)');
	is($worker->result->{state} . $session->query("SELECT pg_relation_size($SHADOW)"), '531000', 'even then');
	$keeper->query('COMMIT; ALTER FUNCTION gate RESET lock_timeout');
	$worker->script('RESET test.disk', 'RESET lock_timeout', call('s'));
	ends_well($rows, 'the next call succeeds');
};

for my $sql (q{DROP TABLE t, parts CASCADE; SELECT seqlocal.cancel_widen('s')},
	'DROP SEQUENCE s CASCADE', q{SELECT seqlocal.widen('s')},
	'DROP EXTENSION seqlocal; CREATE EXTENSION seqlocal')
{
	begin_case();
	stop_before_switch();
	interrupt();
	$session->query($sql);
	is(traces($session), q{}, "an interrupted one goes with: $sql");
}

subtest 'a crash, with an unlogged table' => sub {
	my $schema = begin_case("$TABLES CREATE UNLOGGED TABLE u (t int PRIMARY KEY REFERENCES t); INSERT INTO u VALUES (1)");
	my $rows = $session->query($ROWS);

	stop_before_switch();
	$node->stop('immediate');
	$node->start;
	connect_all(search_path => "$schema, public");
	$session->query('INSERT INTO u VALUES (2)');
	like("@{ $worker->attempt(call('s'))->{notices} }", qr/^(?!.*\.t anew).*\.u anew/, 'only that is copied anew');
	is($session->query('TABLE u'), 2, 'and has its present rows');
	ends_well($rows, 'as do the others');
};

subtest 'a copy that is mostly outdated' => sub {
	begin_case("$SPARSE CREATE TABLE u AS SELECT 1 AS t FROM generate_series(1, 1100000)");
	stop_before_switch(q{'{u.t}'});
	$session->query('DELETE FROM u');
	like("@{ go_on()->{details} }", qr/Most of the copy's rows have changed/, 'starts over');
};

done_testing();
