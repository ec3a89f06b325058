# Three connections, one of them without the library, take turns at random on a
# method that holds blocks.  A statement's values must lie beyond all that anybody
# drew before it, no session may waste more than Frugal allows, and currval and
# lastval must be the session's own.  OrderLedger keeps those accounts.
#
# SEQLOCAL_RUNS sets the number of programs, SEQLOCAL_SEED the seed of the
# first, and SEQLOCAL_STEPS their length.

use strict;
use warnings;

use Carp qw(croak);
use List::Util qw(pairkeys pairmap);
use Test::More;

use Dice;
use OrderLedger;
use SeqlocalDraws qw(connect_to has_library);
use SeqlocalTest qw(methods start_node);
use UnplannedCalls
  qw(c_draw c_draws calls_seen install_unplanned seen unplanned unplanned_places);

my $length = $ENV{SEQLOCAL_STEPS} // 200;
my @seeds = Dice::seeds(20);
my %INCREMENTS = (up => 1, down => -3);

my $node = start_node(
	'main',
	preload => q{},
	conf => "log_statement = none\nmax_prepared_transactions = 1");
install_unplanned($node, sort keys %INCREMENTS);

my $observer = connect_to($node, session_preload_libraries => 'seqlocal');
my (%sessions, %covered);

sub session
{
	my ($name) = @_;

	return $sessions{$name} //= connect_to($node,
		$name eq 'C' ? () : (session_preload_libraries => 'seqlocal'));
}

# A step reports its calls in notices, or else as rows of the same form.  Rows
# let a statement draw with no other function running in between.
my $ROW = q{SELECT 'nextval', '$s', };
my $NOTICE = seen(nextval => q{'$s'});

my %WORDS = (
	few => [ sub { shift->between(1, 12) } ],
	many => [ '<few>', 100, 100, sub { shift->between(10, 1500) } ],
	beside => [ 0, $NOTICE ],
	verdict => [qw(COMMIT ROLLBACK)],);

# kind => [weight, alternatives].  $f is a function that has an answer.
my @STEPS = (
	single => [ 12, $ROW . q{nextval('$s')} ],
	burst => [ 25, $ROW . q{nextval('$s') FROM generate_series(1, <many>)} ],
	both => [
		3,
		q{SELECT 'nextval', s, nextval(s) FROM (SELECT }
		  . q{(ARRAY['up', 'down'])[1 + g % 2]::regclass s }
		  . 'FROM generate_series(1, <many>) g) q'
	],
	chatter => [ 1, join '; ', ($ROW . q{nextval('$s')}) x 70 ],
	function => [ 12, 'SELECT $call' ],
	range => [
		3,
		q{SELECT kit.seen('setval', '$s', setval('$s', }
		  . "$NOTICE + 9 * \$increment))"
	],
	loop => [
		4,
		'DO $$DECLARE v bigint; BEGIN FOR i IN 1..<many> LOOP '
		  . "v := $NOTICE; END LOOP; END\$\$"
	],
	failure => [ 3, "SELECT $NOTICE / (g - <few>) FROM generate_series(1, 12) g" ],
	alias => [
		4,
		$ROW
		  . q{CASE WHEN g % <many> = 0 THEN kit.alias_nextval('$s') }
		  . q{ELSE nextval('$s') END FROM generate_series(1, <many>) g}
	],
	cursor => [
		5,
		"BEGIN; CLOSE ALL; DECLARE c CURSOR FOR $ROW nextval('\$s') "
		  . 'FROM generate_series(1, 9000); FETCH <many> FROM c',
		('FETCH <many> FROM c') x 3
	],
	unplanned => [ 8, '$unplanned' ],
	(map { $_ => [ 2, c_draw($_, '$s', '<beside>') ] } c_draws()),
	transaction => [ 5, qw(BEGIN BEGIN <verdict>) ],
	two_phase => [
		2,
		"BEGIN; $ROW nextval('\$s') FROM generate_series(1, <many>); "
		  . q{PREPARE TRANSACTION 'p'}
	],
	discard => [ 1, 'DISCARD SEQUENCES' ],
	connect => [ 1, q{} ],);
my %STEPS = @STEPS;

sub write_step
{
	my ($dice, $ledger, $name, $kind) = @_;
	my (undef, @alternatives) = @{ $STEPS{$kind} };
	my $s = $dice->pick(qw(up up down));
	my $function = $dice->pick(
		qw(nextval nextval setval),
		$ledger->has_currval($name, $s) ? ('currval') x 3 : (),
		$ledger->has_lastval($name) ? ('lastval') x 3 : ());
	my %parts = (
		call => seen($function, q{'$s'}),
		unplanned =>
		  unplanned($dice->pick(unplanned_places()), $function, '$s', '<beside>'));
	my $sql = $dice->pick(@alternatives) =~ s/\$(call|unplanned)/$parts{$1}/r;

	return $dice->expand(\%WORDS, $sql) =~ s/\$s\b/$s/gr =~
	  s/\$increment/$INCREMENTS{$s}/r;
}

sub run_step
{
	my ($dice, $ledger, $name, $kind, $sql) = @_;
	my $result = session($name)->attempt($sql);
	my @calls = calls_seen($result);

	# Division by zero is meant, and a cursor need not be open.
	croak "$result->{state} $result->{message}, in: $sql"
	  if $result->{state} !~ /^(22012|34000)?$/;
	session($name)->query('ROLLBACK') if $result->{transaction} eq 'E';
	$observer->query($dice->expand(\%WORDS, q{<verdict> PREPARED 'p'}))
	  if $kind eq 'two_phase';

	# Another session would wait for the locks on the tables that this touched.
	session($name)->query('COMMIT') if $sql =~ /CREATE TABLE/;

	$ledger->record($name, @{$_}) for @calls ? @calls : @{ $result->{rows} };
	$covered{$kind}++ if @calls || !$result->{state};

	delete($sessions{$name})->quit if $kind eq 'connect';
	$ledger->forget_session($name) if $kind =~ /connect|discard/;
	$ledger->record_position(@{$_})
	  for $observer->rows('SELECT sequencename, last_value FROM pg_sequences '
		  . 'WHERE last_value IS NOT NULL');
	return;
}

sub run_program
{
	my ($method, $seed) = @_;
	my $dice = Dice->new($seed);
	my $ledger = OrderLedger->new(%INCREMENTS);
	my @weights = pairmap { $a => $b->[0] * $dice->pick(0, 1, 1, 3) } @STEPS;

	# Long turns let a session earn a tail, and short ones make it share.
	my $restlessness = $dice->pick(15, 30, 80);
	my ($name, @steps) = ('A');

	$observer->query("DROP SEQUENCE IF EXISTS $_; CREATE SEQUENCE $_ USING $method "
		  . "INCREMENT $INCREMENTS{$_} START $INCREMENTS{$_} MAXVALUE 1000000000")
	  for sort keys %INCREMENTS;

	while (@steps < $length && !$ledger->faults)
	{
		$name = $dice->pick(qw(A A B B C)) if $dice->percent($restlessness);

		my $kind = $dice->weighted(@weights);
		my $sql = write_step($dice, $ledger, $name, $kind);

		push @steps, "$name: " . (substr($sql, 0, 300) || '\connect');
		run_step($dice, $ledger, $name, $kind, $sql);
	}

	$covered{$_} += $ledger->events($_) for qw(held kept lost);
	$covered{loaded_in_c} += has_library(session('C'));
	$_->quit for delete @sessions{ keys %sessions };

	ok(!$ledger->faults, "$method: program $seed")
	  or diag join "\n", "To repeat: SEQLOCAL_SEED=$seed SEQLOCAL_RUNS=1",
	  'The last steps:', splice(@steps, @steps > 12 ? -12 : 0),
	  ($ledger->faults)[0];
	return;
}

for my $method (methods('blocks'))
{
	%covered = ();
	run_program($method, $_) for @seeds;
	note explain \%covered;

	# A few programs, run to repeat a failure, cannot cover everything.
	next if @seeds * $length < 4000;
	is_deeply([ grep { !$covered{$_} } pairkeys @STEPS ],
		[], "$method: every kind of step was run");
	cmp_ok($covered{$_}, '>=', @seeds, "$method: tails were often $_")
	  for qw(held kept lost);
	is($covered{loaded_in_c}, 0, "$method: C never had the library");
}

done_testing();
