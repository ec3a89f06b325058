# The bounds on waste, block size and block age, and statement order where it is
# on, hold at every value of random workloads.  seqlocal.stats agrees with an
# outside account of them.
#
# SEQLOCAL_RUNS sets the number of runs of each workload, SEQLOCAL_SEED the seed
# of the first.

use strict;
use warnings;

use List::Util qw(head pairs);
use Test::More;
use Time::HiRes qw(sleep);

use BlockLedger;
use Dice;
use SeqlocalTest qw(variants start_node);

my $HOUR = 3_600_000;
my $SHORT_AGE = 40;

my %actions = (
	one => sub { $_[0]->draw($_[1], 1) },
	few => sub { $_[0]->draw($_[1], $_[2]->between(1, 12)) },
	burst => sub { $_[0]->draw($_[1], $_[2]->between(20, 700)) },
	setval => sub { $_[0]->skip($_[2]->between(1, 3)) },
	discard => sub { $_[0]->discard($_[1]) },
	disconnect => sub { $_[0]->disconnect($_[1]) },
	transaction => sub {
		$_[0]->session($_[1])->query($_[2]->pick(qw(BEGIN COMMIT ROLLBACK)));
	},
	pause => sub { sleep $SHORT_AGE * $_[2]->pick(0.6, 1.2, 2.2) / 1000 },);

my @busy = (burst => 5, few => 2, discard => 1, disconnect => 1);

# "mix" weighs the actions.  "shows" names a figure of the ledger and the least
# that it must reach, lest the bounds hold only because nothing was cached.  The
# rest overrides the ledger's arguments.
my @workloads = (
	bursts => {
		mix => [ burst => 9, few => 3, transaction => 3, setval => 1 ],
		shows => [ largest => 100 ]
	},
	trickles => {
		mix => [ one => 30, few => 10, transaction => 3, setval => 2 ],
		shows => [ largest => 2 ]
	},
	'short connections' => {
		mix => [ one => 3, few => 5, burst => 2, disconnect => 5 ],
		shows => [ returned => 1 ]
	},
	'pool resets' => {
		mix => [ one => 3, few => 5, burst => 2, discard => 5 ],
		shows => [ lost => 1 ]
	},
	'near the limit' =>
	  { mix => \@busy, size => 9000, shows => [ position => 9000 ] },
	max_block => { mix => \@busy, max_block => 7, shows => [ largest => 7 ] },
	'CACHE below max_block' =>
	  { mix => \@busy, cache => 5, shows => [ largest => 5 ] },
	'CACHE above max_block' => {
		mix => \@busy,
		cache => 30,
		max_block => 7,
		shows => [ largest => 30 ]
	},
	max_age => {
		mix => [ @busy, one => 2, transaction => 3, pause => 2 ],
		max_age => $SHORT_AGE,
		shows => [ expired => 1 ]
	},);

my $node = start_node('main', conf => "autovacuum = off\nlog_statement = none");

sub run_workload
{
	my ($method, $name, $workload) = @_;
	my $dice = Dice->new($name);
	my $ledger = BlockLedger->new(
		$node,
		method => $method,
		increment => $dice->pick(1, 1, -1, 50, -7),
		size => 1e12,
		cache => 1,
		max_block => 65_536,
		max_age => $HOUR,
		%{$workload});
	my $backend = 1;

	for (1 .. 150)
	{
		$backend = $dice->between(1, 4) if $dice->percent(50);
		$actions{ $dice->weighted(@{ $workload->{mix} }) }
		  ->($ledger, $backend, $dice);
	}

	my $stats = $ledger->finish;
	my ($figure, $least) = @{ $workload->{shows} };

	$name = "$method->{title}, $name";
	is(join("\n", head 3, @{ $ledger->{faults} }), q{}, "$name: bounds");
	cmp_ok($ledger->{$figure}, '>=', $least, "$name: $figure");

	# From outside, a refill that renews an expired block may be invisible.
	my @figures = qw(served refills lost returned statements);
	my @known = $workload->{max_age} ? (0, 2, 4) : keys @figures;
	is_deeply(
		{ map { $figures[$_] => $stats->[$_] } @known },
		{ map { $_ => $ledger->{$_} } @figures[@known] },
		"$name: seqlocal.stats");
	return;
}

for my $seed (Dice::seeds(2))
{
	for my $method (variants('blocks'))
	{
		run_workload($method, "seed $seed, " . $_->key, $_->value)
		  for pairs @workloads;
	}
}

done_testing();
