# What happens to widen_concurrently when something else happens in its midst.

use strict;
use warnings;

use Concurrently qw($CHECKERS call wait_until phase traces damage dump_of);
use HealthReport qw(cured);
use List::Util qw(pairs);
use PostgreSQL::Test::Utils qw(command_ok slurp_file);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;
use Widening qw($NARROW plpgsql trigger fresh_schema);

my $node = start_node('main', conf => "deadlock_timeout = 100ms\nwal_level = logical\nautovacuum = off\ndynamic_shared_memory_type = mmap");
my ($session, $keeper, $worker);

sub connect_all
{
	my (@parameters) = @_;

	($session, $keeper, $worker) = map { connect_to($node, @parameters) } 1 .. 3;
	return;
}

# gate() waits for an advisory lock at one row, which is not in the first block.
# So whoever has that lock stops the call while it builds t's index.
connect_all();
$session->query(<<"SQL");
$CHECKERS CREATE EXTENSION pg_surgery; CREATE PUBLICATION everything FOR ALL TABLES WITH (publish = insert);
CREATE ROLE auditor IN ROLE pg_read_all_data;
CREATE FUNCTION gate(id bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS \$\$
BEGIN
  IF id = 900 THEN
    PERFORM pg_advisory_lock_shared(1), pg_advisory_unlock_shared(1);
    IF current_setting('test.disk', true) = 'full' THEN RAISE disk_full; END IF;
  END IF;
  RETURN id;
END \$\$;
CREATE FUNCTION noise(seed int, size int) RETURNS bytea RETURN substr(
  (SELECT string_agg(sha256(int4send(i) || int4send(seed)), '') FROM generate_series(1, size / 32 + 1) i), 1, size);
SQL

my $TABLES = <<'SQL';
CREATE SEQUENCE s AS int;
CREATE TABLE t (id int PRIMARY KEY DEFAULT nextval('s'), n int DEFAULT 0, body bytea) WITH (toast_tuple_target = 8160);
INSERT INTO t (n, body) SELECT i, noise(i, CASE i % 100 WHEN 1 THEN 9000 WHEN 2 THEN 8124 ELSE 50 END)
FROM generate_series(1, 1000) i;
CREATE INDEX gated ON t (gate(id), md5(body));
CREATE TABLE parts (t int REFERENCES t, k int) PARTITION BY LIST (k);
CREATE TABLE part1 PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE part2 PARTITION OF parts FOR VALUES IN (2);
INSERT INTO parts SELECT i, i % 2 + 1 FROM generate_series(1, 100) i;
CREATE MATERIALIZED VIEW m AS SELECT id, n FROM t;
CREATE UNIQUE INDEX ON m (id);
SQL
my $ROWS = q{SELECT md5(concat((SELECT array_agg(t ORDER BY id) FROM t), (SELECT array_agg(p ORDER BY p) FROM parts p),
	(SELECT array_agg(m ORDER BY id) FROM m)))};
my $TYPE = 'SELECT pg_typeof(max(id)) FROM t';
my $SHADOW = q{('pg_toast.seqlocal_shadow_' || 't'::regclass::oid)::regclass};

sub begin_case
{
	my ($sql) = @_;
	my $schema = fresh_schema($session, $sql // $TABLES);

	$_->query("SET search_path = $schema, public") for $keeper, $worker;
	return $schema;
}

sub stop_in_index
{
	my (@arguments) = @_;

	$keeper->query('SELECT pg_advisory_lock(1)');
	$worker->start(call('s', @arguments));
	wait_until($session, q{EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)});
	return;
}

# A lock on the sequence prevents the switch, but no command on the tables.
sub stop_before_switch
{
	my (@arguments) = @_;

	stop_in_index(@arguments);
	$keeper->query('BEGIN; SELECT FROM s; SELECT pg_advisory_unlock(1)');
	wait_until($session, phase('s') . q{ = 'switching'});
	return;
}

sub go_on
{
	$keeper->script('ROLLBACK', 'SELECT pg_advisory_unlock_all()');
	return $worker->result;
}

sub interrupt
{
	$session->query('SELECT pg_cancel_backend(' . $worker->pid . ')');
	my $result = $worker->result;

	$keeper->script('ROLLBACK', 'SELECT pg_advisory_unlock_all()');
	return $result->{state};
}

sub ends_well
{
	my ($rows, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($session->query("$TYPE; $ROWS") . traces($session) . damage($session), "bigint\n$rows", $name);
}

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

	wait_until($session, q{EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)});
	interrupt();
	$session->query('SELECT pg_advisory_unlock(1)');
	is($worker->attempt(call('s'))->{message}, undef, 'leaves a copy that can be used');
	ends_well($rows, 'with each row once');
};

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

my $DOMAIN = 'CREATE DOMAIN d AS int; ALTER TABLE t ADD d d;';

subtest 'an index whose function catches the cancel' => sub {
	my $STUBBORN = $TABLES . $DOMAIN . 'DROP INDEX gated;'
	  . plpgsql('stubborn(id bigint) RETURNS bigint IMMUTABLE',
		'BEGIN RETURN public.gate(id); EXCEPTION WHEN query_canceled THEN PERFORM pg_advisory_lock_shared(2), pg_advisory_unlock_shared(2); RETURN -1; END')
	  . 'CREATE INDEX ON t (stubborn(id))';

	begin_case($STUBBORN);
	stop_in_index();
	$session->query('ALTER DOMAIN d ADD CHECK (VALUE > 0)');
	is(go_on()->{state} . damage($session), q{}, 'is not kept with what that returned');

	begin_case($STUBBORN);
	$keeper->query('SELECT pg_advisory_lock(2)');
	stop_in_index();
	is($session->attempt(q{SET LOCAL lock_timeout = '30 s'; ALTER DOMAIN d ADD CHECK (VALUE > 0)})->{message}, undef, 'is cancelled again');
	is(go_on()->{state} . damage($session), q{}, 'and built later');

	begin_case($STUBBORN =~ s/PERFORM pg_advisory_lock_shared\(2\)/PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(60)/r);
	stop_in_index();
	$session->query('ALTER DOMAIN d ADD CHECK (VALUE > 0)');
	is(go_on()->{state}, '57014', q{the user's cancel is not taken for ours});

	begin_case($STUBBORN =~ s/RETURN -1/RAISE 'bad value'/r);
	stop_in_index();
	$session->query('ALTER DOMAIN d ADD CHECK (VALUE > 0)');
	is(go_on()->{message}, undef, 'nor ours for an error');

	begin_case($STUBBORN);
	stop_in_index();
	is(interrupt(), '57014', q{the user's ends the call all the same});
	stop_before_switch();
	$session->query('SELECT pg_advisory_lock(1); UPDATE t SET n = -n WHERE id > 800');
	wait_until($session, q{EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)});
	is(interrupt(), '57014', 'while catching up too');
	$session->query('SELECT pg_advisory_unlock(1)');
	is($worker->attempt(call('s'))->{state} . damage($session), q{}, 'and no wrong entry stays');
};

subtest 'an index that gives its name to another before it is built' => sub {
	begin_case("$TABLES CREATE FUNCTION own(int) RETURNS int IMMUTABLE RETURN \$1; CREATE INDEX later ON t (own(n), id)");
	stop_in_index();
	$session->query('DROP FUNCTION own CASCADE; CREATE INDEX later ON t (n)');
	is(go_on()->{state}, '55000', 'ends the call as any new index does');
};

subtest 'parallel workers' => sub {
	for my $case (pairs 'RESET (parallel_workers)' => 1, 'SET (parallel_workers = 0)' => 0)
	{
		begin_case("$TABLES DROP INDEX gated; ALTER TABLE t " . $case->key);
		my $logged = -s $node->logfile;

		$worker->script('SET log_min_messages = debug1; SET min_parallel_table_scan_size = 0; SET maintenance_work_mem = 100000',
			call('s'), 'RESET log_min_messages; RESET min_parallel_table_scan_size; RESET maintenance_work_mem');
		my $table = $session->query(q{SELECT 't'::regclass::oid});

		is(slurp_file($node->logfile, $logged) =~ /"seqlocal_shadow_$table" with request for \d parallel/ ? 1 : 0, $case->value, $case->key);
	}

	begin_case("$TABLES ALTER MATERIALIZED VIEW m SET (parallel_workers = 2)");
	stop_in_index();
	chmod 0, $node->data_dir . '/pg_dynshmem' or BAIL_OUT("chmod: $!");
	is(go_on()->{message}, undef, 'are done without if there is no shared memory for them');
	chmod oct 700, $node->data_dir . '/pg_dynshmem' or BAIL_OUT("chmod: $!");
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

subtest 'toasted values that are vacuumed while an index is built' => sub {
	my $old = connect_to($node);

	begin_case();
	$old->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	$session->query('DELETE FROM t WHERE id = 901');
	stop_in_index();
	$old->query('COMMIT');
	$session->query('VACUUM t');
	is(go_on()->{message}, undef, 'are kept until it is done');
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

subtest 'older snapshots' => sub {
	my $schema = begin_case();
	my @snapshots;

	stop_before_switch();
	for my $change ('UPDATE t SET n = -n WHERE id < 500', 'DELETE FROM t WHERE id > 900', 'INSERT INTO t DEFAULT VALUES',
		'UPDATE t SET n = 0 WHERE id = 600; UPDATE t SET id = -id WHERE id = 700')
	{
		my $old = connect_to($node, search_path => $schema);

		$old->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
		push @snapshots, [ $old, $session->query($ROWS) ];
		$session->query($change);
	}
	go_on();
	is($_->[0]->query($ROWS), $_->[1], 'see their rows') for @snapshots;
	is($snapshots[2][0]->query('SET enable_seqscan = off; SELECT count(*) FROM t WHERE id > 0'), 900, 'by index too');
	is($snapshots[0][0]->attempt('UPDATE t SET n = 0 WHERE id = 5')->{state}, '40001', 'cannot update a changed row');
	is($snapshots[1][0]->attempt('INSERT INTO parts VALUES (950, 1)')->{state}, '40001', 'nor refer to a deleted one');
	is($snapshots[3][0]->attempt('INSERT INTO parts VALUES (600, 1)')->{state}, q{}, 'but to one whose key is the same');
	is($session->attempt('SELECT FROM t WHERE id = 600 FOR UPDATE NOWAIT')->{state}, '55P03', 'and that locks its latest version');
	is($snapshots[3][0]->attempt('INSERT INTO parts VALUES (700, 1)')->{state}, '40001', 'unlike one whose key is not');
	$_->[0]->quit for @snapshots;
};

subtest 'the statistics, until ANALYZE is done' => sub {
	my $STATISTICS = q{SELECT tablename, attname, inherited, n_distinct, histogram_bounds, most_common_vals, correlation
		FROM pg_stats WHERE schemaname = current_schema ORDER BY 1, 2, 3;
		SELECT reltuples FROM pg_class WHERE relname IN ('t', 't_pkey') AND relnamespace = current_schema::regnamespace;
		EXPLAIN SELECT FROM t WHERE id < 123};

	begin_case("$TABLES ANALYZE t, parts, m");
	my $before = $session->query($STATISTICS) =~ s/cost=\S+|^.*(?=\(cost)|\n *(Filter|Index Cond).*//mgr;

	stop_before_switch();
	$keeper->script('SELECT pg_advisory_lock(1)', 'COMMIT');
	wait_until($session, phase('s') . q{ = 'analyzing' AND pg_blocking_pids(} . $worker->pid . q{) <> '{}'});
	is($session->query($STATISTICS) =~ s/cost=\S+|^.*(?=\(cost)|\n *(Filter|Index Cond).*//mgr, $before, 'are the old ones');
	my $logged = -s $node->logfile;

	interrupt();
	like(slurp_file($node->logfile, $logged), qr/ERROR: +canceling.*which are wide now/s, 'a cancel says how far it has got');
};

subtest 'a long transaction' => sub {
	begin_case();
	stop_before_switch();
	my $tries = $session->query('SELECT lock_tries FROM seqlocal.widen_progress');
	my $queued = 0;

	while ($session->query('SELECT lock_tries FROM seqlocal.widen_progress') < $tries + 3)
	{
		$queued += $session->query(q{SELECT count(*) FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND locktype = 'relation'});
	}
	is($queued, 0, 'is waited for without a lock that anybody would have to wait behind');
	is(go_on()->{message}, undef, 'and then it switches');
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

# One row for each block
my $SPARSE = q{CREATE SEQUENCE s AS int START 1000;
	CREATE TABLE t (id int DEFAULT nextval('s'), n int DEFAULT 0, pad char(500) DEFAULT '') WITH (fillfactor = 10);
	CREATE INDEX ON t (gate(id)); INSERT INTO t VALUES (1), (900);};

# Returns a condition that holds while the call sleeps in a transaction of many batches.
sub slow_down
{
	$worker->query('SET vacuum_cost_delay = 5; SET vacuum_cost_limit = 1');
	return 'EXISTS (SELECT FROM pg_stat_activity WHERE pid = '
	  . $worker->pid
	  . q{ AND wait_event = 'VacuumDelay' AND xact_start < now() - interval '300 ms')};
}

subtest 'a comparison of large values' => sub {
	begin_case(q{CREATE SEQUENCE s AS int; CREATE TABLE t (id int DEFAULT nextval('s'), body bytea);
		INSERT INTO t (body) SELECT noise(i, 9000) FROM generate_series(1, 120) i});
	my $in_long_step = slow_down();

	$worker->start(call('s'));
	wait_until($session, "$in_long_step AND " . phase('s') . q{ = 'comparing'});
	is($session->query('LOCK t; SELECT blocks_done FROM seqlocal.widen_progress'), 0, 'lets go of the table within a block');
	is(go_on()->{message}, undef, 'and counts each row once');
};

# An open transaction keeps its blocks dirty, so that each pass is long.
subtest 'the pass before an index build' => sub {
	my $schema = begin_case("$SPARSE INSERT INTO t SELECT FROM generate_series(1, 150); CREATE INDEX ON t (gate(id), n)");
	my $writer = connect_to($node, search_path => "$schema, public");
	my $in_long_step = slow_down();

	stop_in_index();
	$writer->query('BEGIN; DELETE FROM t');
	$keeper->query('SELECT pg_advisory_unlock(1)');
	wait_until($session, "$in_long_step AND (SELECT count(*) = 1 FROM pg_index WHERE indrelid = $SHADOW)");
	$session->query('REINDEX TABLE ' . $session->query("SELECT $SHADOW"));
	$session->query('SELECT pg_cancel_backend(' . $worker->pid . ')');
	unlike("@{ $worker->result->{notices} }", qr/making way/, 'stops for a command, and does not leave that to the build');
	$writer->quit;
};
$worker->query('RESET vacuum_cost_delay; RESET vacuum_cost_limit');

subtest 'a table that outgrows its bits' => sub {
	begin_case($SPARSE);
	stop_before_switch();
	$session->query('INSERT INTO t SELECT FROM generate_series(1, 17000)');
	wait_until($session, '(SELECT blocks_done > 17000 AND blocks_remaining = 0 FROM seqlocal.widen_progress)');
	$session->query('UPDATE t SET n = 1 WHERE id > 17900');
	go_on();
	is($session->query('SELECT count(*), sum(n), pg_typeof(max(id)) FROM t'), '17002|99|bigint', 'loses nothing');

	# A table this small has 16448 bits.
	my $old = connect_to($node, search_path => begin_case(q{CREATE SEQUENCE s AS int;
		CREATE UNLOGGED TABLE t (id int DEFAULT nextval('s'), n int, pad char(7000) DEFAULT '');
		ALTER TABLE t ALTER pad SET STORAGE PLAIN; CREATE INDEX ON t (gate(id)); INSERT INTO t VALUES (900)}));

	$old->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	stop_in_index();
	$keeper->query('BEGIN; INSERT INTO t SELECT FROM generate_series(1, 16447); ROLLBACK');
	is($keeper->query('UPDATE t SET n = 1 RETURNING ctid'), '(16448,1)', 'a successor has the bit of its predecessor');
	go_on();
	is($old->attempt('SELECT FROM t FOR KEY SHARE')->{message}, undef, 'and is linked to it');
	$old->quit;
};

# Returns sessions that have locks on the tables, once the call queues behind the
# first.  The call waits for the holders that it has seen, so these must come later.
sub overtake
{
	my ($schema, $max_stall, @tables) = @_;
	my @late = map { connect_to($node, search_path => "$schema, public", deadlock_timeout => '2s') } @tables;

	$worker->query(q{SET deadlock_timeout = '2 s'});
	stop_before_switch("max_stall => '$max_stall'");
	wait_until($session, 'pg_blocking_pids(' . $worker->pid . q{) <> '{}'});
	$late[$_]->query("BEGIN; LOCK ONLY $tables[$_] IN ROW EXCLUSIVE MODE") for 0 .. $#tables;
	$keeper->query('COMMIT');
	wait_until($session, "EXISTS (SELECT FROM pg_locks WHERE relation = '$tables[0]'::regclass AND NOT granted)");
	return @late;
}

subtest 'a transaction that outlasts its patience' => sub {
	my ($late) = overtake(begin_case($SPARSE), '2 s', 't');

	is($session->attempt("SET LOCAL lock_timeout = '1 min'; $TYPE")->{message}, undef, 'holds up no reader for good');
	$late->query('COMMIT');
	is(go_on()->{message}, undef, 'and the call gets the locks later');
};

# The call allows each lock as long as the first took, which here is past deadlock_timeout.
subtest 'a transaction that takes the locks in the opposite order' => sub {
	my ($slow, $opposite) = overtake(begin_case(), '20 s', 'parts', 't');

	$slow->query('SELECT pg_sleep(2.5); COMMIT');
	wait_until($session, q{EXISTS (SELECT FROM pg_locks WHERE relation = 't'::regclass AND NOT granted)});
	is($opposite->attempt('SELECT FROM parts; COMMIT')->{message}, undef, 'meets no deadlock');
	is(go_on()->{message}, undef, 'nor does the call');
};

subtest 'a bulk statement that ends while it queues' => sub {
	my ($bulk) = overtake(begin_case("$SPARSE INSERT INTO t SELECT FROM generate_series(1, 9000)"), '2 s', 't');

	$bulk->query('UPDATE t SET n = 1; COMMIT; BEGIN; SELECT FROM t LIMIT 1');
	is($bulk->query("$TYPE; COMMIT"), 'integer', 'makes it let go, and not catch up under the lock');
	go_on();
	is($session->query('SELECT sum(n), pg_typeof(max(id)) FROM t'), '9002|bigint', 'it switches later');
};
$worker->query('RESET deadlock_timeout');

# Functions in C run unseen by widen.  In the call alone, this index takes long for a row whose n is not 0.
sub slow_index
{
	my ($seconds) = @_;

	return q{CREATE FUNCTION nap(float8) RETURNS bool IMMUTABLE LANGUAGE internal AS 'pg_sleep';
		CREATE FUNCTION pid() RETURNS int IMMUTABLE LANGUAGE internal AS 'pg_backend_pid';}
	  . sprintf 'CREATE INDEX ON t (nap(least(n, 1) * %s * (pid() = %d)::int))', $seconds, $worker->pid;
}

subtest 'a statement that began before the switch, and locks rows after it' => sub {
	my $TAKE = 'EXECUTE take(pg_advisory_lock_shared(2)::text)';
	my $schema = begin_case("$SPARSE INSERT INTO t VALUES (2);" . slow_index(0.06));
	my $waiter = connect_to($node, search_path => $schema);

	# The versions fill several blocks.
	$waiter->query('PREPARE take (text) AS SELECT n FROM t WHERE id < 900 FOR UPDATE');
	$session->query('SELECT pg_advisory_lock(2)');
	my ($late) = overtake($schema, '20 s', 't');

	$waiter->start($TAKE);
	$waiter->wait_until_blocked($session);
	$late->script(('UPDATE t SET n = n + 1 WHERE id = 1') x 20, 'DELETE FROM t WHERE id = 2; COMMIT');
	go_on();
	$session->script('VACUUM FULL t', 'SELECT pg_advisory_unlock(2)');
	is_deeply($waiter->result->{rows}, [ [20] ], 'finds the latest version, even after another rewrite');

	$schema = begin_case();
	$waiter->quit;
	$waiter = connect_to($node, search_path => $schema);
	$waiter->query('PREPARE take (text) AS SELECT k FROM parts FOR UPDATE');
	$session->query('SELECT pg_advisory_lock(2)');
	stop_before_switch();
	$waiter->start($TAKE);
	$waiter->wait_until_blocked($session);
	$session->query('UPDATE parts SET k = 3 - k');
	go_on();
	$session->query('SELECT pg_advisory_unlock(2)');
	is($waiter->result->{state} . damage($session), '40001', 'or is told that it is in another partition');
	$waiter->quit;
};

subtest 'a switch that takes longer than its rehearsal' => sub {
	begin_case($SPARSE);
	stop_before_switch(q{max_stall => '2 s'});
	$session->query(q{CREATE SEQUENCE once; CREATE FUNCTION slow() RETURNS event_trigger SET search_path FROM CURRENT
		LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(2) WHERE nextval('once') = 1; END $$;
		CREATE EVENT TRIGGER slow ON table_rewrite EXECUTE FUNCTION slow()});
	$keeper->query('COMMIT');
	wait_until($session, '(SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $worker->pid . q{) = 'PgSleep'});
	is($session->query($TYPE), 'integer', 'is broken off for whoever waits');
	is(go_on()->{message}, undef, 'and tried again');
	$session->query('DROP EVENT TRIGGER slow');
};

subtest 'last rows whose index entries take long' => sub {
	my $schema = begin_case("$SPARSE ALTER TABLE t DROP pad, RESET (fillfactor);" . slow_index(1));
	my ($late) = overtake($schema, '2 s', 't');

	$late->query('INSERT INTO t (n) SELECT 1 FROM generate_series(1, 100); COMMIT');
	wait_until($session, '(SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $worker->pid . q{) = 'PgSleep'});
	is($session->attempt("SET LOCAL lock_timeout = '1 min'; $TYPE")->{message}, undef, 'are not all copied under the locks');
	interrupt();
	$worker->query('RESET deadlock_timeout');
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
	wait_until($session, 'pg_blocking_pids(' . $worker->pid . q{) <> '{}'});
	$keeper->query('COMMIT');
	like(go_on()->{message}, qr/column t of table \w+\.u/, 'also from the transaction that it waits for');

	my ($late) = overtake(begin_case($SPARSE), '20 s', 't');

	$late->query("$BROKEN COMMIT");
	like(go_on()->{message}, qr/function \w+\.fired/, 'or queues behind');
};

subtest 'writers that outrun it' => sub {
	my $schema = begin_case("$SPARSE INSERT INTO t SELECT FROM generate_series(1, 3000)");
	my $writer = connect_to($node, search_path => "$schema, public");

	$worker->query('SET vacuum_cost_delay = 1; SET vacuum_cost_limit = 200');
	stop_before_switch(q{max_stall => '1 s'});
	$writer->start('DO $$ BEGIN LOOP UPDATE t SET n = n + 1 WHERE id <> 900; COMMIT; END LOOP; END $$');
	wait_until($session, '(SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $worker->pid . q{) = 'VacuumDelay'});
	wait_until($session, '(SELECT blocks_remaining > 2900 FROM seqlocal.widen_progress)');
	$keeper->query('COMMIT');
	wait_until($session, phase('s') . q{ = 'outrun by writers'});
	$session->query('SELECT pg_cancel_backend(' . $writer->pid . ')');
	$writer->result;
	my $sum = $session->query('SELECT sum(n) FROM t');

	like("@{ go_on()->{notices} }", qr/01000 writers change the tables faster/, 'get a warning');
	is($session->query('SELECT sum(n), pg_typeof(max(id)) FROM t'), "$sum|bigint", 'it ends when they do');
	$worker->query('RESET vacuum_cost_delay');
};

subtest 'a copy that is mostly outdated' => sub {
	begin_case("$SPARSE CREATE TABLE u AS SELECT 1 AS t FROM generate_series(1, 1100000)");
	stop_before_switch(q{'{u.t}'});
	$session->query('DELETE FROM u');
	like("@{ go_on()->{details} }", qr/Most of the copy's rows have changed/, 'starts over');
};

done_testing();
