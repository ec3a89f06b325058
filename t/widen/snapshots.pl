# A snapshot that is older than widen sees its rows, here and on a standby, and
# the files that widen writes are sound.

use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(run_command slurp_file);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('primary', init => { allows_streaming => 1 }, conf => "autovacuum = off\nmax_connections = 20");
my $session = connect_to($node);

# A body of 20 kB that does not compress
$session->query(<<'SQL');
CREATE EXTENSION amcheck;
CREATE FUNCTION body(int) RETURNS text RETURN (SELECT string_agg(md5($1 || '/' || g), '') FROM generate_series(1, 640) g);
CREATE TABLE t (id serial PRIMARY KEY, n int, body text);
CREATE TABLE u (t int REFERENCES t ON DELETE CASCADE, k int) PARTITION BY LIST (k);
CREATE TABLE logged PARTITION OF u FOR VALUES IN (0);
CREATE TABLE rest PARTITION OF u DEFAULT;
CREATE UNLOGGED TABLE fast (t int UNIQUE REFERENCES t ON DELETE CASCADE, body text);
CREATE INDEX ON u (t);
INSERT INTO t (n, body) SELECT 0, CASE WHEN g <= 5 THEN body(g) END FROM generate_series(1, 500) g;
INSERT INTO u SELECT id, id % 2 FROM t;
CREATE TABLE keyless (t int DEFAULT nextval('t_id_seq'));
INSERT INTO keyless VALUES (1), (2), (3);
INSERT INTO fast SELECT id, body FROM t;
CREATE TABLE one (id serial);
INSERT INTO one DEFAULT VALUES;
CREATE MATERIALIZED VIEW m AS SELECT t.id, body FROM t, one WHERE one.id = 1;
CREATE UNIQUE INDEX ON m (id);
SQL

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'max_standby_streaming_delay = 0');
$standby->start;

sub contents
{
	my ($reader, @tables) = @_;

	return $reader->query(
		join q{;}, (map { "SELECT count(*), md5(string_agg(r::text, '' ORDER BY r::text)) FROM $_ r" } qw(t u m), @tables),
		'SET enable_seqscan = off; SELECT id, n FROM t WHERE id < 20 ORDER BY id;
		 SELECT id FROM m WHERE id < 20 ORDER BY id; SELECT id FROM m WHERE -id > -20 ORDER BY -id;
		 RESET enable_seqscan');
}

# A snapshot, with no lock on any table
sub snapshot_on
{
	my ($server, $level) = @_;
	my $reader = connect_to($server);

	$reader->query("BEGIN ISOLATION LEVEL $level; SELECT");
	return $reader;
}

sub change
{
	my ($round) = @_;

	return $session->query(
		"UPDATE t SET n = n + 1 WHERE id < 10 OR id % 7 = $round; DELETE FROM t WHERE id % 50 = $round + 2;
		 UPDATE t SET body = body(100 + $round) WHERE id = 1; INSERT INTO t (n) VALUES ($round);
		 REFRESH MATERIALIZED VIEW CONCURRENTLY m");
}

my @readers;
for my $round (0 .. 2)
{
	push @readers, [ snapshot_on($node, $round ? 'REPEATABLE READ' : 'SERIALIZABLE'), contents($session, 'fast') ];
	change($round);
}
$session->script('BEGIN; DELETE FROM t; ROLLBACK', ('UPDATE t SET n = n + 1 WHERE id = 5') x 20);

my $snapshot = $readers[1][0]->query('SELECT pg_export_snapshot()');

sub dump_of
{
	my ($table) = @_;
	my ($output, $errors) =
	  run_command([ qw(pg_dump --data-only), "--table=$table", "--snapshot=$snapshot", $node->connstr('postgres') ]);

	return $errors || join q{ }, $output =~ /^(\d+)\b/mg;
}

my $TOAST = q{SELECT pg_relation_size(reltoastrelid) FROM pg_class WHERE relname = 't'};
my $toast = $session->query($TOAST);

$session->query('DELETE FROM keyless');
$session->query('BEGIN; UPDATE t SET n = -1 WHERE id = 6; INSERT INTO t (n) VALUES (-2)');
my $latest = contents($session, 'fast');
$session->query(q{SELECT seqlocal.widen('t_id_seq'), seqlocal.widen('one_id_seq');
	CREATE INDEX ON m ((-id)); COMMIT});

is(contents($session, 'fast'), $latest, q{the rows are there, those of widen's own transaction too});
is(dump_of('keyless'), '1 2 3', 'pg_dump --snapshot has the rows');
like(dump_of('t'), qr/\Apg_dump: error/, 'or fails, if it asks for a key that has been made anew');
is(contents($_->[0], 'fast'), $_->[1], 'an older snapshot sees what it would have') for @readers;
is($readers[0][0]->attempt('UPDATE t SET n = 0 WHERE id = 5')->{state}, '40001', 'and cannot update a row that has changed');
cmp_ok($session->query($TOAST), '<=', $toast, 'versions of a row still share their toasted value');
$_->[0]->query('ROLLBACK') for @readers;

# The ended versions lie among many blocks, and some before their successors.
$session->query(
	'CREATE TABLE parents (id serial PRIMARY KEY, n int DEFAULT 0); CREATE TABLE children (id int REFERENCES parents);
	 INSERT INTO parents SELECT FROM generate_series(1, 3000);
	 CREATE TABLE moving (id serial, k int) PARTITION BY LIST (k); CREATE TABLE here PARTITION OF moving DEFAULT;
	 CREATE TABLE there PARTITION OF moving FOR VALUES IN (0); INSERT INTO moving (k) VALUES (1)');
my @old = map { snapshot_on($node, 'REPEATABLE READ') } 1 .. 3;
$session->query('DELETE FROM parents WHERE id = 700; UPDATE parents SET id = -id WHERE id = 1500;
	INSERT INTO parents SELECT FROM generate_series(1, 2000)');

# EXECUTE of a query takes its snapshot before it waits for the table.
my ($writer, @waiters) = map { connect_to($node) } 1 .. 3;
$waiters[0]->query('PREPARE take AS SELECT n FROM parents WHERE id = 9 FOR UPDATE');
$waiters[1]->query('PREPARE take AS SELECT k FROM moving FOR UPDATE');
$writer->query('BEGIN; UPDATE parents SET n = 1 WHERE id = 9');
$session->start(q{SELECT seqlocal.widen('parents_id_seq')});
$session->wait_until_blocked($writer);
$waiters[0]->start('EXECUTE take');
$waiters[0]->wait_until_blocked($writer);
$writer->query('COMMIT');
$session->result;
is($waiters[0]->result->{rows}[0][0], 1, 'a statement that has waited finds the latest version');

$writer->query('BEGIN; UPDATE moving SET k = 0');
$session->start(q{SELECT seqlocal.widen('moving_id_seq')});
$session->wait_until_blocked($writer);
$waiters[1]->start('EXECUTE take');
$waiters[1]->wait_until_blocked($writer);
$writer->query('COMMIT');
$session->result;
is($waiters[1]->result->{state}, '40001', 'and is told if that is in another partition');

is( join(q{ }, map { $old[$_]->attempt('INSERT INTO children VALUES (' . (700, 1500, 5)[$_] . ')')->{tags}[0] // 'refused' } 0 .. 2),
	'refused refused INSERT 0 1', 'an older snapshot cannot refer to a key that has gone');
$_->query('ROLLBACK') for @old;

sub is_sound
{
	my ($reader, $name) = @_;

	return is(
		$reader->query(
			q{SELECT count(*) FROM pg_class, verify_heapam(oid, check_toast => true)
			  WHERE oid >= 16384 AND relkind IN ('r', 'm') AND relpersistence = 'p';
			  SELECT count(bt_index_check(oid, true)) > 5 FROM pg_class
			  WHERE oid >= 16384 AND relkind = 'i' AND relpersistence = 'p'}),
		"0\nt", $name);
}

is_sound($session, 'amcheck finds nothing');
is( $session->query(
		q{SELECT string_agg(t.relname, ' ') FROM pg_class t LEFT JOIN pg_class c ON c.reltoastrelid = t.oid
		  WHERE t.relkind = 't' AND t.relname IS DISTINCT FROM 'pg_toast_' || c.oid}),
	q{}, 'each TOAST table has its table, and is named after it');

my $logged = contents($session);
$node->wait_for_catchup($standby);
my $replica = connect_to($standby);
is(contents($replica), $logged, 'the standby has the rows');
is_sound($replica, 'and is sound');

$node->stop('immediate');
$node->start;
$session = connect_to($node);
is(contents($session), $logged, 'they survive a crash');
is($session->query('INSERT INTO fast VALUES (1); SELECT count(*) FROM fast'), 1, 'and an unlogged table starts empty');
$session->query('VACUUM FREEZE');
is_sound($session, 'VACUUM FREEZE leaves all sound');

# The primary does not know of this snapshot, and freezes the row that it must not see.
$session->query('CREATE TABLE small (id serial); INSERT INTO small DEFAULT VALUES');
$node->wait_for_catchup($standby);
my $untried = $replica->attempt(q{SELECT seqlocal.widen('small_id_seq', dry_run => true)});
like($untried->{rows}[0][0], qr/TYPE bigint/, 'a standby lists the commands');
like("$untried->{notices}[-1] $untried->{details}[-1]", qr/are untried.*A standby/, 'and says that they are untried');

my $reader = snapshot_on($standby, 'REPEATABLE READ');
my $offset = -s $standby->logfile;
$session->script('INSERT INTO small DEFAULT VALUES', q{SELECT seqlocal.widen('small_id_seq')});
$node->wait_for_catchup($standby);
like(eval { $reader->query('SELECT count(*) FROM small') } // slurp_file($standby->logfile, $offset),
	qr/conflict with recovery/, 'a snapshot that a standby cannot serve meets a recovery conflict');

done_testing();
