# catch_up never leaves a sequence with fewer values before its first collision,
# whatever its options, position and rows.  SEQLOCAL_SEED gives other cases.

use strict;
use warnings;

use List::Util qw(any max min);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(builtin_method methods start_node);
use Test::More;

my $CASES = 400;
my $session = connect_to(start_node('main'));

srand($ENV{SEQLOCAL_SEED} // 1);

sub between
{
	my ($low, $high) = @_;

	return $low + int rand $high - $low + 1;
}

sub pick
{
	my (@choices) = @_;

	return $choices[ rand @choices ];
}

sub random_case
{
	my %case = (step => pick(1, 1, 1, 2, 7) * pick(1, -1), min => between(-150, 20));

	$case{max} = $case{min} + between(20, 200);
	$case{position} = between($case{min}, $case{max});
	$case{called} = pick(0, 1, 1);
	$case{rows} = [];
	for (1 .. between(0, 3))
	{
		my $first = between($case{min} - 10, $case{max} + 10);

		push @{ $case{rows} }, $first .. $first + pick(0, 0, 3, 40);
	}
	return \%case;
}

# Draws in a model until a value collides or none is left.  With $pooled, a
# value stands for the ids since the one before.
sub room
{
	my ($case, $position, $called, $pooled) = @_;
	my $step = $case->{step};
	my %rows = map { $_ => 1 } @{ $case->{rows} };
	my $value = $position + ($called ? $step : 0);
	my $room = 0;

	while ($value >= $case->{min} && $value <= $case->{max})
	{
		my $reach = $pooled && ($called || $room) ? abs($step) - 1 : 0;

		last if any { $rows{ $value - $_ * ($step <=> 0) } } 0 .. $reach;
		$room++;
		$value += $step;
	}
	return $room;
}

my @cases = map { random_case() } 1 .. $CASES;

while (my ($n, $case) = each @cases)
{
	$case->{method} = pick(builtin_method(), methods('counting'));
	$session->query(
		sprintf
		  q{CREATE SEQUENCE s%1$d INCREMENT %2$d MINVALUE %3$d MAXVALUE %4$d %5$s USING %6$s;
			SELECT setval('s%1$d', %7$d, %8$d::bool);
			CREATE TABLE t%1$d (id int DEFAULT nextval('s%1$d')); %9$s;
			INSERT INTO t%1$d SELECT unnest('{%10$s}'::int[])},
		$n, @{$case}{qw(step min max)}, pick(q{}, q{}, 'CACHE 5'),
		@{$case}{qw(method position called)},
		pick(q{}, "CREATE INDEX ON t$n (id)"), join q{,}, @{ $case->{rows} });
}

my $preview = $session->query(q{SELECT * FROM seqlocal.catch_up('public', true) ORDER BY 1});
my (@lost, @missed);
my $moved = 0;

is($session->query(q{SELECT * FROM seqlocal.catch_up('public') ORDER BY 1}),
	$preview, 'the dry run foretells the real one');
while (my ($n, $case) = each @cases)
{
	my @before = @{$case}{qw(position called)};
	my @after = split /[|]/, $session->query("SELECT last_value, is_called::int FROM s$n");
	my @inside = grep { $_ >= $case->{min} && $_ <= $case->{max} } @{ $case->{rows} };
	my $end = $case->{step} > 0 ? max(@inside) : min(@inside);
	my ($had, $has) = map { room($case, @{$_}, !$case->{method}{transactional}) } \@before, \@after;
	my ($had_exactly, $has_exactly) = map { room($case, @{$_}, 0) } \@before, \@after;

	$moved++ if "@before" ne "@after";
	push @lost, $n if $has < $had || $has_exactly < $had_exactly / 2 - 2;
	push @missed, $n
	  if abs $case->{step} == 1
	  && defined $end
	  && ($end - $before[0]) * $case->{step} >= 0
	  && room($case, $end, 1, 0) > $has;
}
is("@lost", q{}, 'no sequence has lost room');
is($session->query(q{CREATE SCHEMA wide CREATE SEQUENCE s INCREMENT 7 USING gapless
	CREATE TABLE t (n int DEFAULT nextval('s')); INSERT INTO wide.t VALUES (2);
	SELECT * FROM seqlocal.catch_up('wide'); SELECT is_called FROM wide.s}),
	'f', 'a gapless sequence is not moved for a row between two steps');
is("@missed", q{}, 'none would have more beyond its furthest row');
cmp_ok($moved, '>', $CASES / 10, 'many have moved');

done_testing();
