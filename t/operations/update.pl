# ALTER EXTENSION UPDATE from each release's SQL.  test/release/ starts from the
# releases' own libraries instead.

use strict;
use warnings;

use Manual qw(examples);
use PostgreSQL::Test::Utils;
use SeqlocalTest qw(start_node);
use Test::More;
use WireSession;

my %TWIN = (
	'get_stats()' => 'seqlocal_internal.get_counters()',
	'set_schema_access_method(regnamespace, name)' =>
	  'seqlocal.set_schema_access_method(regnamespace, name, regclass[])');

my $node = start_node('main');
my $session = WireSession->new($node);
my $DESCRIBE = slurp_file('t/operations/describe.sql');
my $version = $session->query(q{SELECT extversion FROM pg_extension WHERE extname = 'seqlocal'});
my @releases = map { /--([\d.]+)--/ } glob 'seqlocal--*--*.sql';

# The server would otherwise install the first release, and update that.
ok( $session->query(
		"SELECT size FROM pg_config, pg_stat_file(setting || '/extension/seqlocal--$version.sql')
		 WHERE name = 'SHAREDIR'"),
	'a fresh install has a script of its own');
is("@releases[0 .. 2]", '1.0 1.1 1.2', 'each release has an update');

# Installs a version anew, and returns the lines that describe the catalog after its update.
# No script may depend on how the server prints names.
sub catalog_from
{
	my ($installed) = @_;

	$session->script(
		'DROP SCHEMA seqlocal CASCADE',
		'SET quote_all_identifiers = on',
		"CREATE EXTENSION seqlocal VERSION '$installed'",
		'ALTER EXTENSION seqlocal UPDATE',
		'RESET quote_all_identifiers');
	return [ split /\n/, $session->query($DESCRIBE) ];
}

$session->query('CREATE ROLE app');
for my $defaults (q{}, 'REVOKE ALL ON %s FROM PUBLIC', 'GRANT ALL ON %s TO app')
{
	$session->query('BEGIN');
	$session->query(sprintf "ALTER DEFAULT PRIVILEGES $defaults", $_)
	  for $defaults ? qw(FUNCTIONS TABLES TYPES SCHEMAS) : ();

	my $fresh = catalog_from($version);

	cmp_ok(scalar @{$fresh}, '>', 1000, 'the description is of the whole extension');
	is_deeply(catalog_from($_), $fresh,
		"an update from $_ gives a fresh install's catalog" . ($defaults && ", after $defaults"))
	  for @releases;
	$session->query('ROLLBACK');
}

for my $release (@releases)
{
	$session->script('DROP EXTENSION seqlocal', "CREATE EXTENSION seqlocal VERSION '$release'",
		'CREATE TABLE t (a serial, b int GENERATED ALWAYS AS IDENTITY)',
		q{SELECT seqlocal.set_schema_access_method('public', 'seqlocal')},
		'INSERT INTO t SELECT FROM generate_series(1, 1000)');
	is( $session->script(
			'SELECT count(DISTINCT a), max(a), max(b), lastval() FROM t',
			'SELECT sum(served) FROM seqlocal.stats', 'DROP TABLE t'),
		"1000|1000|1000|1000\n2000", "$release: draws are right and routed before the update");
}

$session->script('DROP EXTENSION seqlocal', q{CREATE EXTENSION seqlocal VERSION '1.1'});
is($session->attempt(q{SELECT seqlocal.advance_all('{}', '{}')})->{state},
	'55000', 'a function that has gone asks for the update');

# The changelog's step for a dump that names such functions
my $directory = PostgreSQL::Test::Utils::tempdir();
my ($step) = examples('../CHANGELOG.md', 'Restoring an older dump', 1);

$session->script(
	'GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA seqlocal TO app',
	'REVOKE EXECUTE ON FUNCTION seqlocal.reserve FROM PUBLIC',
	'CREATE SEQUENCE s USING ordered',
	q{SELECT setval('s', 41)});
$node->command_ok([ 'pg_dump', "--file=$directory/$_.sql", ('--quote-all-identifiers') x ($_ eq 'quoted'), 'postgres' ],
	"a $_ dump of 1.1 with grants") for qw(plain quoted);
$session->script('ALTER EXTENSION seqlocal UPDATE', 'DROP SEQUENCE s');
for my $dump (qw(plain quoted))
{
	local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, $dump);

	$session->query("CREATE DATABASE $dump TEMPLATE template0");
	command_ok([ qw(bash -o pipefail -c), "cd '$directory' && cp $dump.sql dump.sql && $step" ],
		"the changelog's step restores the $dump dump");
	is($node->safe_psql($dump, q{SELECT access_method, nextval(sequence) FROM seqlocal.sequences}),
		'ordered|42', 'with its sequences');
	is( $node->safe_psql(
			$dump, q{SELECT has_function_privilege(role, 'seqlocal.reserve(regclass, bigint)', 'EXECUTE'), extversion
			FROM unnest('{app, public}'::name[]) role, pg_extension WHERE extname = 'seqlocal'}),
		"t|$version\nf|$version", 'and its privileges, in this version');
}

# An update does not reopen, under a new name, a function that a DBA has closed.
for my $closed (sort keys %TWIN)
{
	$session->script(
		'DROP EXTENSION seqlocal',
		q{CREATE EXTENSION seqlocal VERSION '1.0'},
		"REVOKE EXECUTE ON FUNCTION seqlocal.$closed FROM PUBLIC");
	like(
		"@{ $session->attempt('ALTER EXTENSION seqlocal UPDATE')->{notices} }",
		qr/is not granted to PUBLIC/,
		"$closed closed: the update says so");
	is( $session->query(
			"SELECT has_function_privilege('public', '$TWIN{$_}', 'EXECUTE')"),
		$_ eq $closed ? 'f' : 't',
		"$closed closed: $TWIN{$_}") for sort keys %TWIN;
}

$session->script(
	'DROP EXTENSION seqlocal',
	q{CREATE EXTENSION seqlocal VERSION '1.1'},
	'REVOKE EXECUTE ON FUNCTION seqlocal.catch_up FROM PUBLIC',
	'ALTER EXTENSION seqlocal UPDATE');
is( $session->query(
		q{SELECT count(*), bool_or(has_function_privilege('public', oid, 'EXECUTE'))
		  FROM pg_proc WHERE pronamespace = 'seqlocal'::regnamespace AND proname ^@ 'catch_up'}),
	'3|f', 'catch_up closed: so are its new forms');

$session->script(
	'DROP EXTENSION seqlocal',
	q{CREATE EXTENSION seqlocal VERSION '1.2'; CREATE TABLE narrow (id serial)},
	q{CREATE VIEW preview AS SELECT * FROM seqlocal.widen('narrow_id_seq', dry_run => true)},
	'REVOKE EXECUTE ON FUNCTION seqlocal.widen FROM PUBLIC',
	'ALTER EXTENSION seqlocal UPDATE');
is( $session->query(
		q{SELECT has_function_privilege('public', 'seqlocal.widen'::regproc, 'EXECUTE'), count(*) FROM preview}),
	'f|3', 'widen keeps its privileges and its dependents');

done_testing();
