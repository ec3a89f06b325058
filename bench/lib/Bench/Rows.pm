package Bench::Rows;

# Every row of the benchmark, and the choice among them that ROWS and CONNINFO
# make.  A row is a hash of:
#   name, group  what ROWS selects it by
#   servers      the kind of servers it needs; see Bench::Lab
#   private      if set, why a user's server will not do
#   measure      takes the lab and returns a list of Bench::Figure

use strict;
use warnings;

use List::Util qw(any pairmap uniq);

use Bench::Rows::Growth;
use Bench::Rows::Instructions;
use Bench::Rows::Memory;
use Bench::Rows::Ordering;
use Bench::Rows::SingleRow;
use Bench::Rows::Speed;
use Bench::Rows::Wal;

# Makes the rows of a group from a list of name => measure.
sub _group
{
	my ($group, $measures, %needs) = @_;

	return pairmap { +{ name => $a, group => $group, measure => $b, %needs } }
	@{$measures};
}

sub all
{
	my %crowded =
	  (servers => 'crowded', private => 'they need a server to themselves');

	return (
		_group(speed => [ Bench::Rows::Speed::rows() ], servers => 'timed'),
		_group(
			indexed => [ Bench::Rows::Speed::indexed_rows() ],
			servers => 'unsynced'),
		_group(
			'single-row' => [ Bench::Rows::SingleRow::rows() ],
			servers => 'controlled'),
		_group(
			polling => [ Bench::Rows::SingleRow::polling_rows() ],
			servers => 'timed'),
		_group(
			ordering => [ Bench::Rows::Ordering::rows() ],
			servers => 'timed'),
		_group(
			wal => [ Bench::Rows::Wal::rows() ],
			servers => 'timed',
			private => 'nothing else may write WAL'),
		_group(
			instructions => [ Bench::Rows::Instructions::rows() ],
			servers => 'counted',
			private => 'the server must run under callgrind'),
		_group(memory => [ Bench::Rows::Memory::rows() ], %crowded),
		_group(growth => [ Bench::Rows::Growth::rows() ], %crowded));
}

sub _named
{
	my @rows = all();
	my @known = uniq map { @{$_}{qw(group name)} } @rows;
	my %wanted = map { $_ => 1 } ($ENV{ROWS} // q{}) =~ /[^\s,]+/g;

	for my $name (sort keys %wanted)
	{
		die "ROWS: there is no \"$name\"; choose from: @known\n"
		  unless any { $_ eq $name } @known;
	}
	return
	  grep { !%wanted || $wanted{ $_->{name} } || $wanted{ $_->{group} } }
	  @rows;
}

# Sentences on the named rows that cannot run on a user's server.
sub left_out
{
	my %groups;

	return unless $ENV{CONNINFO};
	push @{ $groups{ $_->{private} } }, $_->{group}
	  for grep { $_->{private} } _named();
	return map { "Left out ($_): " . join ', ', uniq @{ $groups{$_} } }
	  sort keys %groups;
}

sub chosen
{
	my @rows = grep { !($ENV{CONNINFO} && $_->{private}) } _named();

	die join("\n", 'those rows need throwaway servers', left_out()) . "\n"
	  unless @rows;
	return @rows;
}

1;
