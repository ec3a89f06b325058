# Each script in t/dropin/scripts/ must print the same as on a server without the
# library: for each method that promises builtin's values, given to every new
# sequence, and with the library loaded but every sequence builtin.

use strict;
use warnings;

use File::Basename qw(basename);
use PostgreSQL::Test::Utils;
use SeqlocalTest qw(variants skip_for_lack_of start_node);
use StockServer qw(start_stock_node);
use Test::More;

my $stock = start_stock_node('stock');
my $loaded = start_node('loaded', conf => "seqlocal.max_age = '1h'");
$loaded->safe_psql('template1', 'CREATE EXTENSION seqlocal');

# title => settings.  For dropin.evidence, see t/dropin/scripts/setup.psql.
my %settings = (
	builtin => {},
	map {
		$_->{title} => {
			%{ $_->{parameters} },
			'dropin.evidence' => $_->{blocks} ? 'tail' : 'stamp'
		}
	} variants('consecutive'));

sub transcript
{
	my ($node, $name, %parameters) = @_;
	my $output;

	$node->safe_psql(
		'postgres', q{
		SET client_min_messages = warning;
		DROP DATABASE IF EXISTS dropin;
		DROP ROLE IF EXISTS alice, bob, staff;
		CREATE DATABASE dropin});

	local $ENV{PGOPTIONS} = join q{ },
	  map { "-c $_=$parameters{$_}" } keys %parameters;
	IPC::Run::run(
		[
			qw(psql -X --echo-all --no-align --tuples-only),
			'--dbname' => $node->connstr('dropin'),
			'--file' => 't/dropin/scripts/setup.psql',
			'--file' => "t/dropin/scripts/$name.sql"
		],
		'>&' => \$output) or die "psql failed: $output\n";
	return [ split /\n/, $output ];
}

sub compare
{
	my ($name) = @_;
	my $expected = transcript($stock, $name);

	for my $title (sort keys %settings)
	{
		my $got = transcript($loaded, $name, %{ $settings{$title} });

		next if is_deeply($got, $expected, "$title, $name: same output");

		my ($line) = grep { ($got->[$_] // q{}) ne $expected->[$_] } keys @{$expected};
		diag(join "\n", 'after:', @{$expected}[ $line - 6 .. $line - 1 ]) if $line;
	}

	# Equal output means little if both servers choked on the script.
	is( scalar(grep { /ERROR: / } @{$expected}),
		scalar(grep { /-- fails$/ } @{$expected}),
		"$name: only the marked statements fail"
	) or diag(join "\n", grep { /ERROR: / } @{$expected});
	return;
}

# script => SQL that fails on a server that cannot run it
my %probes = (
	jit => 'SET jit = on; SELECT 1 / pg_jit_available()::int',
	xml => q{SELECT xmlparse(CONTENT '<r/>')});

for my $name (map { basename($_, '.sql') } glob 't/dropin/scripts/*.sql')
{
  SKIP:
	{
		skip_for_lack_of(uc $name, 1 + keys %settings)
		  if $probes{$name} && $stock->psql('postgres', $probes{$name}) != 0;
		compare($name);
	}
}

done_testing();
