# health says what it did not check, and works wherever a monitor runs it.

use strict;
use warnings;

use HealthReport qw(new_schema finds healthy problems);
use List::Util qw(pairs);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(builtin_method methods method_settings start_node);
use Test::More;

my $DEFAULT = q{DEFAULT nextval('s')};

my $node = start_node('primary',
	conf => method_settings() . "autovacuum = off\nmax_parallel_workers = 0",
	init => { allows_streaming => 1 });
my $session = connect_to($node);

$session->query('CREATE ROLE monitor LOGIN IN ROLE pg_monitor; CREATE ROLE app LOGIN');

# The rows that this transaction has read from a table and its indexes
sub rows_scanned
{
	my ($table) = @_;

	return $session->query(
		"SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
		 WHERE oid = '$table'::regclass OR oid IN
		     (SELECT indexrelid FROM pg_index WHERE indrelid = '$table'::regclass)");
}

# A low fillfactor makes a table large with few rows.
new_schema(
	$session, "
	CREATE SEQUENCE s;
	CREATE TABLE t (id int $DEFAULT, pad text DEFAULT repeat('x', 900))
	    WITH (fillfactor = 10);
	INSERT INTO t SELECT generate_series(1, 1100);
	CREATE INDEX ON t (pad, id); CREATE INDEX partial ON t (id) WHERE id < 5;
	CREATE INDEX ON t USING hash (id)");
$session->query('BEGIN');
my $before = rows_scanned('t');
my $cure = finds($session, 's not_checked', qr/t\.id was not read.* large/,
	'a large table with no index of use');
is(rows_scanned('t'), $before, 'it is not scanned');
like($session->query($cure), qr/\As\|behind_column\|.*holds 1100.*\z/,
	'until the cure asks for it');
cmp_ok(rows_scanned('t'), '>', $before, 'which does count as a scan');

$session->query('CREATE INDEX ON t (id DESC, pad)');
$before = rows_scanned('t');
is(problems($session), 's behind_column', 'with an index, it is checked');
cmp_ok(rows_scanned('t'), '<', $before + 10, 'and not scanned');
$session->query('DROP INDEX partial; ALTER TABLE t ALTER id TYPE text');
is(problems($session), 's not_checked', 'but an index on text is of no use');
$session->query('ROLLBACK');

# Three levels, each with the default, and one row
new_schema(
	$session, '
	CREATE TABLE t (id serial) PARTITION BY RANGE (id);
	CREATE TABLE middle PARTITION OF t DEFAULT PARTITION BY RANGE (id);
	CREATE TABLE leaf PARTITION OF middle DEFAULT; INSERT INTO t DEFAULT VALUES');
$session->query('BEGIN');
healthy($session, 'partitions');
is(rows_scanned('leaf'), 1, 'each is scanned once');
$session->query('COMMIT');

my $file = PostgreSQL::Test::Utils::tempdir() . '/ids';
append_to_file($file, "50\n");
new_schema(
	$session, "
	CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
	CREATE SEQUENCE s;
	CREATE FOREIGN TABLE t (id int $DEFAULT) SERVER files OPTIONS (filename '$file')");
$cure = finds($session, 's not_checked', qr/foreign/, 'a foreign table');
like($session->query($cure), qr/\As\|behind_column\|.*\z/, 'is read on request');
unlink $file;
like($session->query($cure), qr/\As\|not_checked\|.*failed: could not open/,
	'and a failure to read it is a row, not an error');

# name => [SQL, problem, detail]
my @incurable = (
	'a computed default' => [
		q{CREATE TABLE t (code text DEFAULT 'A' || nextval('s'), k int) PARTITION BY LIST (k);
		  CREATE TABLE leaf PARTITION OF t DEFAULT},
		's not_checked', qr/t\.code .* not a plain nextval/
	],
	'a view' => [
		"CREATE VIEW v AS SELECT 1 AS id; ALTER VIEW v ALTER id SET $DEFAULT",
		's not_checked', qr/v\.id .* view/
	],
	'a type that is no number' =>
	  [ "CREATE TABLE t (id money $DEFAULT)", 's not_checked', qr/neither/ ],
	'a computed name' => [
		q{CREATE TABLE t (id int DEFAULT nextval(current_setting('app.sequence')));
		  DROP SEQUENCE s},
		'not_checked', qr/t\.id .* by name/
	],);

for my $case (pairs @incurable)
{
	my ($sql, @expected) = @{ $case->value };

	new_schema($session, "CREATE SEQUENCE s; $sql");
	is(finds($session, @expected, $case->key), q{}, $case->key . ': no cure');
}

my $schema = new_schema($session,
	'CREATE TABLE t (id serial); INSERT INTO t VALUES (50)');
$session->query("GRANT USAGE ON SCHEMA $schema TO app");
my $app = connect_to($node, user => 'app', search_path => $schema);
$session->query(
	finds($app, 't_id_seq not_checked', qr/its position/, 'no privilege'));
$session->query(
	finds($app, 't_id_seq not_checked', qr/app may not read it\./, 'no SELECT'));
is(problems($app), 't_id_seq behind_column', 'the two cures suffice');

$session->query('BEGIN; LOCK t');
$app->query('SET lock_timeout = 10');
finds($app, 't_id_seq not_checked', qr/lock timeout/, 'a locked table');
$session->query('SAVEPOINT s; ALTER SEQUENCE t_id_seq RENAME TO locked');
finds($app, 't_id_seq not_checked', qr/locked/, 'a locked sequence');
$session->query('ROLLBACK TO s');
$app->query('RESET lock_timeout');
is( $app->attempt(
		"SET LOCAL statement_timeout = 200; SELECT seqlocal.health('$schema')")
	  ->{state},
	'57014',
	'a cancel is not swallowed');
$session->query('ALTER TABLE t ENABLE ROW LEVEL SECURITY; COMMIT');
finds($app, 't_id_seq not_checked', qr/Row security/, 'row security');

$app->query('CREATE TEMP TABLE mine (id serial); INSERT INTO mine VALUES (50)');
my $temporary = $app->query('SELECT pg_my_temp_schema()');
is($app->query("SELECT problem FROM seqlocal.health($temporary)"),
	'behind_column', 'a temporary table');
is($session->attempt("SELECT seqlocal.health($_->[0])")->{state},
	$_->[1], "health($_->[0]) is refused")
  for [ 'NULL, NULL', '22004' ], [ q{'absent'}, '3F000' ], [ 1, '3F000' ],
  [ $temporary, '0A000' ];

# A monitor, in a database of its own, with a schema for each method
$session->query('CREATE DATABASE watched');
$session = connect_to($node, database => 'watched');
$session->query('CREATE EXTENSION seqlocal');
my @methods = sort { $a cmp $b } builtin_method(), methods('counting');
$session->query(
	"SET seqlocal.default_access_method = $_;
	 CREATE SCHEMA in_$_; CREATE TABLE in_$_.t (id serial);
	 INSERT INTO in_$_.t VALUES (2110000000); SELECT setval('in_$_.t_id_seq', 2105000000)"
) for @methods;

sub each_has
{
	my (@problems) = @_;
	my @rows;

	for my $method (@methods)
	{
		# One that goes on above its rows is not compared with them.
		push @rows, map { "in_$method.t_id_seq|$_" }
		  grep { !$method->{checks_rows} || $_ eq 'nearly_exhausted' } @problems;
	}
	return join "\n", @rows;
}

my $ALL = 'SELECT sequence, problem FROM seqlocal.health(NULL)';
my %as_monitor = (
	database => 'watched',
	user => 'monitor',
	default_transaction_read_only => 'on');
my $monitor = connect_to($node, %as_monitor);

is( $monitor->query($ALL),
	each_has(qw(nearly_exhausted not_checked)),
	'pg_monitor sees exhaustion in every schema, and what it may not read');
$session->query(
	$monitor->query(q{SELECT cure FROM seqlocal.health() WHERE problem = 'not_checked'}));
is( $monitor->query($ALL),
	each_has(qw(behind_column nearly_exhausted)),
	'after the cures, it sees the rest');

$session->query('CREATE UNLOGGED TABLE u (id serial); ALTER SEQUENCE u_id_seq RENAME TO unlogged');
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
is( connect_to($standby, %as_monitor)->query($ALL),
	each_has(qw(behind_column nearly_exhausted)) . "\nunlogged|not_checked",
	'on a standby too');
is( connect_to($standby, database => 'watched')
	  ->attempt(q{SELECT seqlocal.catch_up('public')})->{state},
	'25006',
	'where catch_up is refused');

done_testing();
