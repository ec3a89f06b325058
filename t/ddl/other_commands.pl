# Looking after sequences changes nothing about other commands, and no command
# leaves a snowflake sequence unchecked.

use strict;
use warnings;

use SeqlocalDraws qw(connect_to draw);
use SeqlocalTest qw(method_named method_settings start_node);
use SeqlocalWal qw(crash_by_shutdown);
use Test::More;

my $NODE = method_named('snowflake')->{settings}{'seqlocal.node_id'};
my $node = start_node('main', conf => method_settings() . 'autovacuum = off');
my ($alice, $bob) = map { connect_to($node, lock_timeout => '20s') } 1, 2;

sub state_of
{
	my ($session, $sql) = @_;
	my $state = $session->attempt("BEGIN; $sql")->{state};

	$session->query('ROLLBACK');
	return $state;
}

sub node_of
{
	my ($sequence) = @_;

	return $alice->query("SELECT last_value % 1024 FROM $sequence");
}

$alice->query(<<'SQL');
CREATE SEQUENCE first;
CREATE SEQUENCE flake USING snowflake;
CREATE TABLE busy (id bigint GENERATED ALWAYS AS IDENTITY);
CREATE SCHEMA drop_box;
CREATE ROLE visitor;
GRANT CREATE ON SCHEMA drop_box TO visitor;
CREATE DOMAIN narrow AS int DEFAULT nextval('flake');
SQL

is(state_of($alice, 'SET ROLE visitor; CREATE TABLE drop_box.t (x int)'),
	q{}, 'CREATE TABLE needs no USAGE on the schema');

$bob->query('BEGIN; LOCK busy');
is(state_of($alice, 'CREATE TABLE IF NOT EXISTS busy (x int)'),
	q{}, 'nor does it wait for a table that exists');
$bob->query('ROLLBACK');

# A server with assertions wipes the statement that these free.
my $FREES = q{'BEGIN EXECUTE ''DEALLOCATE ALL''; ROLLBACK; END'};
$alice->query("CREATE PROCEDURE frees(bigint) LANGUAGE plpgsql AS $FREES");
$node->pgbench('--no-vacuum --transactions=1 --protocol=prepared',
	0, [qr{processed: 1/1}], [qr/\A\z/], "a prepared $_->[0] may free itself", { $_->[0] => "@{$_}" })
  for [ DO => $FREES ], [ CALL => q{frees(nextval('flake'))} ];

is( $bob->query(
		q{SELECT count(*) FROM seqlocal.status();
		  SELECT count(*) FROM pg_locks JOIN pg_sequence ON relation = seqrelid
		  WHERE pid = pg_backend_pid()}),
	"6\n0",
	'status() leaves no sequence locked');

for my $sql (
	q{CREATE TEMP TABLE hidden ();
	  CREATE TABLE hidden (id int DEFAULT nextval('flake'))},
	'CREATE TABLE copy AS SELECT 1::narrow',
	q{CREATE TABLE parent (id bigint); CREATE TABLE child () INHERITS (parent);
	  ALTER TABLE child ALTER id SET DEFAULT nextval('flake');
	  ALTER TABLE parent ALTER id TYPE int})
{
	is(state_of($alice, $sql), '42804', 'too narrow: ' . $sql =~ s/\s+/ /gr);
}

$alice->script(
	'ALTER SEQUENCE busy_id_seq SET ACCESS METHOD snowflake', <<~'SQL');
	CREATE TABLE other ();
	CREATE FUNCTION empty_other() RETURNS trigger LANGUAGE plpgsql
	  AS 'BEGIN TRUNCATE other; RETURN NULL; END';
	CREATE TRIGGER first BEFORE TRUNCATE ON busy EXECUTE FUNCTION empty_other();
	TRUNCATE busy RESTART IDENTITY
	SQL
is(node_of('busy_id_seq'), $NODE, 'a restart is checked despite a nested TRUNCATE');

state_of($alice,
	'SET LOCAL seqlocal.node_id = 900; ALTER SEQUENCE flake OWNED BY NONE');
is(node_of('flake'), $NODE, 'a rollback undoes a correction of the position');

# The position is on another node's ids, as in a clone.
my $value = (1 << 62) + 1000;
$alice->query("SELECT seqlocal.advance('flake', $value)");
$bob->query('SET seqlocal.node_id = 900');
cmp_ok(draw($bob, 'flake'), '>', $value, 'advance holds from the wrong node');

# An incomplete routine, and a library that does not have the handler
$alice->script('CREATE EXTENSION seqlocal_trace',
	map { "CREATE SEQUENCE $_ USING trace" } qw(dropped switched));
for my $symbol (qw(incomplete_handler missing_handler))
{
	is( state_of(
			$alice,
			"UPDATE pg_proc SET prosrc = '$symbol' WHERE proname = 'trace_handler';
			 DROP SEQUENCE dropped;
			 ALTER SEQUENCE switched RESTART;
			 ALTER SEQUENCE switched SET ACCESS METHOD builtin"),
		q{},
		"$symbol: a broken method's sequences can be dropped or switched");
}

$alice->query('CREATE UNLOGGED SEQUENCE unlogged USING snowflake');
crash_by_shutdown($node);
$alice = connect_to($node);
is(node_of('unlogged'), $NODE, 'an unlogged sequence starts over on its own node');

# The catalog rows that a command on many partitions reads, in a new backend: from
# one catalog and its indexes, and from all others
sub rows_read
{
	my ($database, $command, $catalog) = @_;

	return connect_to($node, database => $database)->rows(
		"BEGIN; $command;
		 SELECT sum(n) FILTER (WHERE relname ^\@ '$catalog'),
		        coalesce(sum(n) FILTER (WHERE NOT relname ^\@ '$catalog'), 0)
		 FROM pg_class, pg_stat_get_xact_tuples_returned(oid) n; ROLLBACK");
}

for my $database (qw(without_extension with_extension))
{
	$node->safe_psql('postgres', "CREATE DATABASE $database");
	$node->safe_psql(
		$database, q{
		CREATE TABLE r (id int PRIMARY KEY);
		CREATE TABLE t (part int, r int REFERENCES r) PARTITION BY LIST (part);
		SELECT format('CREATE TABLE t%1$s PARTITION OF t FOR VALUES IN (%1$s)', i)
		FROM generate_series(1, 200) i \gexec});
}
$node->safe_psql('with_extension',
	'CREATE EXTENSION seqlocal; CREATE SEQUENCE elsewhere USING snowflake');

# command => [the rows that the library may read for each partition, and the start
# of the names of the catalogs that it may read them from]
#
# The server reports each partition's new column or constraint by its id alone.
# The library reads that one row to learn that it can pass over it: that the column
# is merely inherited, or that the constraint is no foreign key.  NOT NULL is a
# constraint from version 18 on.
my %ALLOWED = (
	'ALTER r SET NOT NULL' =>
	  [ $alice->query('SHOW server_version_num') >= 180_000 ? 1 : 0, 'pg_constraint' ],
	'ADD x int' => [ 1, 'pg_attribute' ],
	'ALTER r SET DEFAULT 1' => [ 20, q{} ],
	'ALTER r TYPE bigint' => [ 20, q{} ]);

for my $command (sort keys %ALLOWED)
{
	my ($allowed, $catalog) = @{ $ALLOWED{$command} };
	my ($with, $without) =
	  map { rows_read("${_}_extension", "ALTER TABLE t $command", $catalog) }
	  qw(with without);
	my ($there, $elsewhere) = map { $with->[$_] - $without->[$_] } 0, 1;

	cmp_ok($there + $elsewhere, '<', 150 + 200 * $allowed,
		"$command: the partitions of a table without a sequence cost little");
	cmp_ok($elsewhere, '<', 150, "$command: and nothing outside $catalog") if $catalog;
}

done_testing();
