# Method, options and position survive pg_dump and pg_restore.

use strict;
use warnings;

use PostgreSQL::Test::Utils;
use SeqlocalDraws qw(connect_for draw was_routed);
use SeqlocalSpecimens qw(create_specimens methods_of states_of next_values warm_table);
use SeqlocalTest qw(methods method_settings start_node);
use Test::More;

my $dumps = PostgreSQL::Test::Utils::tempdir();
my $source = start_node('source', conf => method_settings());

# A restore that applied this default would convert the builtin sequences.
my $preloaded = start_node('preloaded',
	conf => method_settings() . 'seqlocal.default_access_method = seqlocal');
my $bare = start_node('bare', preload => q{}, conf => method_settings());

sub take_dump
{
	my ($name, @options) = @_;

	$source->command_ok(
		[ 'pg_dump', '--no-sync', "--file=$dumps/$name", @options, 'postgres' ],
		"$name: dump");
	return;
}

# Restores into a new database of the given name.
sub restore
{
	my ($node, $database, @command) = @_;

	$node->safe_psql('postgres', "CREATE DATABASE $database");
	$node->command_ok([ @command, "--dbname=$database" ],
		$node->name . ", $database: restore");
	return;
}

sub script
{
	my ($name) = @_;

	return (qw(psql -X -v ON_ERROR_STOP=1), "--file=$dumps/$name");
}

# The options for a dump of the given tables in every schema.  It has the
# counters of their sequences only if they are named too.
sub only_tables
{
	my (@tables) = @_;
	my @options = map { "--table=*.$_" } @tables;

	for my $method (methods('counter_table'))
	{
		push @options, map { "--table=$method->{schema}.${_}_id_seq_sl_counters" } @tables;
	}
	return @options;
}

create_specimens($source);
take_dump('plain');
take_dump('custom', '--format=custom');
take_dump('directory', '--format=directory', '--jobs=3');
take_dump('table', only_tables(qw(with_serial with_identity)));
take_dump('unlabelled', '--table=*.with_serial', '--no-security-labels');

my $methods = methods_of($source, 'postgres');
my $states = states_of($source, 'postgres');
my $next_values = next_values($source, 'postgres');

is( scalar(() = $methods =~ /\|$_$/mg),
	6 + ($_->{counting} ? 2 : 0) + ($_->{logged_only} ? 0 : 2),
	"the specimens of $_ have it") for methods();
is(scalar(() = $methods =~ /\|builtin$/mg), 3 + methods(), 'the rest are builtin');

my %restore = (
	plain => [ script('plain') ],
	custom => [ 'pg_restore', '--single-transaction', "$dumps/custom" ],
	parallel => [ 'pg_restore', '--jobs=3', "$dumps/directory" ]);

for my $node ($preloaded, $bare)
{
	for my $format (sort keys %restore)
	{
		my $name = $node->name . ", $format";

		restore($node, $format, @{ $restore{$format} });
		is(methods_of($node, $format), $methods, "$name: methods");
		is(states_of($node, $format), $states, "$name: options and positions");
		is(next_values($node, $format), $next_values, "$name: next values");
	}
}

for my $method (methods())
{
	my $session = connect_for($preloaded, $method, database => 'parallel');

	cmp_ok(warm_table($session, 'with_identity', $method),
		'>', $method->value(3000), "$method: a restored sequence carries on");
	ok(was_routed($session, 'with_identity_id_seq'), "$method: with its method");
	$session->quit;
}

$preloaded->command_ok(
	[
		qw(pg_restore --clean --if-exists --exit-on-error --dbname=custom),
		"$dumps/custom"
	],
	'restore over an earlier restore');
is(methods_of($preloaded, 'custom'), $methods, '--clean: methods');
is(states_of($preloaded, 'custom'), $states, '--clean: options and positions');

restore($preloaded, 'no_labels', 'pg_restore', '--no-security-labels',
	"$dumps/custom");
is( methods_of($preloaded, 'no_labels'),
	$methods =~ s/\w+$/builtin/mgr,
	'--no-security-labels: every sequence is builtin');
is(states_of($preloaded, 'no_labels'),
	$states, '--no-security-labels: options and positions');

sub insert_into
{
	my ($node, $database, $method) = @_;

	return $node->safe_psql($database,
		"INSERT INTO $method->{schema}.with_serial DEFAULT VALUES RETURNING id");
}

# A dump of single tables does not create their schemas.
my @schemas = map { "--command=CREATE SCHEMA $_->{schema}" } methods();

sub tables_script
{
	my ($name) = @_;
	my ($psql, @options) = script($name);

	return ($psql, @schemas, @options);
}

restore($preloaded, 'tables', tables_script('table'));
is(insert_into($preloaded, 'tables', $_),
	$_->value(2001), "$_: single tables work in a database without the extension")
  for methods();
$preloaded->safe_psql('tables', 'CREATE EXTENSION seqlocal');
is( $preloaded->safe_psql(
		'tables', 'SELECT access_method FROM seqlocal.sequences ORDER BY 1'),
	join("\n", map { ($_) x 2 } sort { $a cmp $b } methods()),
	'and get their methods with it');

$bare->safe_psql('postgres', 'CREATE DATABASE refused');
$bare->command_fails_like(
	[ tables_script('table'), '--dbname=refused' ],
	qr/security label provider "seqlocal" is not loaded/,
	'a server without the library refuses the labels');
restore($bare, 'unlabelled', tables_script('unlabelled'));
is(insert_into($bare, 'unlabelled', $_), $_->value(2001), "$_: but takes the rest")
  for methods();

# The dump must cover what a session has drawn, and may yet draw from its block.
my %session = map { $_ => connect_for($source, $_) } methods();
my %covered = map { $_ => warm_table($session{$_}, 'with_serial', $_) } methods();

take_dump('live', only_tables('with_serial'));
$covered{$_} = draw($session{$_}, 'with_serial_id_seq', 10) for methods('blocks');
$_->quit for values %session;
restore($preloaded, 'live', tables_script('live'));
$_->resumes_ok(insert_into($preloaded, 'live', $_),
	$covered{$_}, "$_: a dump covers what open sessions have taken")
  for methods();

done_testing();
