package Midway;

# Stopping widen_concurrently at a chosen point.  $worker makes the call, $keeper
# has the lock that stops it, and $session does the rest.

use strict;
use warnings;

use Concurrently qw($CHECKERS call wait_until wait_for_blocker wait_at_gate phase traces damage);
use Exporter qw(import);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;
use Widening qw(fresh_schema);

our @EXPORT_OK = qw($node $session $keeper $worker $TABLES $SPARSE $ROWS $TYPE $SHADOW start_server
  connect_all begin_case stop_in_index stop_before_switch overtake go_on interrupt ends_well);

our ($node, $session, $keeper, $worker);

sub connect_all
{
	my (@parameters) = @_;

	($session, $keeper, $worker) = map { connect_to($node, @parameters) } 1 .. 3;
	return;
}

# gate() waits for an advisory lock at one row, which is not in the first block.
# So whoever has that lock stops the call while it builds t's index.
my $SETUP = <<"SQL";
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

our $TABLES = <<'SQL';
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
our $ROWS = q{SELECT md5(concat((SELECT array_agg(t ORDER BY id) FROM t), (SELECT array_agg(p ORDER BY p) FROM parts p),
	(SELECT array_agg(m ORDER BY id) FROM m)))};
our $TYPE = 'SELECT pg_typeof(max(id)) FROM t';
our $SHADOW = q{('pg_toast.seqlocal_shadow_' || 't'::regclass::oid)::regclass};

sub start_server
{
	my (%init) = @_;

	$node = start_node(
		'main',
		init => \%init,
		conf => "deadlock_timeout = 100ms\nwal_level = logical\nautovacuum = off\ndynamic_shared_memory_type = mmap");
	connect_all();
	$session->query($SETUP);
	return;
}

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
	wait_at_gate($session);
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

# One row for each block
our $SPARSE = q{CREATE SEQUENCE s AS int START 1000;
	CREATE TABLE t (id int DEFAULT nextval('s'), n int DEFAULT 0, pad char(500) DEFAULT '') WITH (fillfactor = 10);
	CREATE INDEX ON t (gate(id)); INSERT INTO t VALUES (1), (900);};

# Returns sessions that have locks on the tables, once the call queues behind the
# first.  The call waits for the holders that it has seen, so these must come later.
sub overtake
{
	my ($schema, $max_stall, @tables) = @_;
	my @late = map { connect_to($node, search_path => "$schema, public", deadlock_timeout => '2s') } @tables;

	$worker->query(q{SET deadlock_timeout = '2 s'});
	stop_before_switch("max_stall => '$max_stall'");
	wait_for_blocker($session, $worker);
	$late[$_]->query("BEGIN; LOCK ONLY $tables[$_] IN ROW EXCLUSIVE MODE") for 0 .. $#tables;
	$keeper->query('COMMIT');
	wait_until($session, "EXISTS (SELECT FROM pg_locks WHERE relation = '$tables[0]'::regclass AND NOT granted)");
	return @late;
}

1;
