# Random programs must get the same values, errors and notices from a method as
# from a server that has never heard of it.  That holds for one connection if
# the method holds blocks, and otherwise for three that take turns, one of them
# without the library.
#
# Only one statement runs at a time, so one that waits for a lock would wait for
# ever.  The shortest lock_timeout makes that an error, which is compared too.
#
# SEQLOCAL_RUNS sets the number of programs of each sort, SEQLOCAL_SEED the seed
# of the first, and SEQLOCAL_STEPS their length.

use strict;
use warnings;
use feature qw(state);

use Test::More;

use Dice;
use SeqlocalDraws qw(has_library);
use SeqlocalTest qw(methods start_node);
use SequenceProgram;
use StockServer qw(start_stock_node outcome);
use UnplannedCalls qw(install_unplanned);
use WireSession;

my $length = $ENV{SEQLOCAL_STEPS} // 250;
my @seeds = Dice::seeds(20);

# In the order of a step's {a|b}
my @nodes = (start_node('library'), start_stock_node('stock'));

for my $node (@nodes)
{
	$node->append_conf('postgresql.conf', <<~'CONF');
		autovacuum = off
		log_statement = none
		max_prepared_transactions = 1
		CONF
	$node->restart;
	$node->safe_psql('postgres', 'CREATE ROLE visitor');
	install_unplanned($node, @SequenceProgram::DRAWN_BY_C);
}

# The sort of program that is running: the options of SequenceProgram, with a
# title, and settings for the library
my %sort;

# connection => { sessions, transaction, behind }
my %connections;

sub open_session
{
	my ($name, $side) = @_;
	my %library = (
		session_preload_libraries => 'seqlocal',
		'seqlocal.default_access_method' => "$sort{method}",
		'seqlocal.max_age' => '1h',
		%{ $sort{settings} });

	return WireSession->new(
		$nodes[$side],
		search_path => 'app',
		lock_timeout => 1,
		$side == 0 && $name ne 'C' ? %library : ());
}

sub connection
{
	my ($name) = @_;

	return $connections{$name} //= {
		transaction => 'I',
		sessions =>
		  [ map { open_session($name, $_) } $name eq 'D' ? 0 : (0, 1) ]
	};
}

sub disconnect
{
	my (@names) = @_;

	$_->quit for map { @{ $_->{sessions} } } grep { $_ } delete @connections{@names};
	return;
}

sub start_afresh
{
	disconnect(keys %connections);
	for my $session (@{ connection('A')->{sessions} })
	{
		$session->attempt(q{ROLLBACK PREPARED 'p'});
		$session->query($SequenceProgram::SETUP);
	}
	return;
}

sub dialect
{
	my ($step, $side) = @_;
	my ($name, $sql) = @{$step};

	$side = 1 if $name eq 'C';
	return $sql =~ s/\{(.*?)\|(.*?)\}/($1, $2)[$side]/ger;
}

# An open transaction learns of another session's GRANT or RENAME whenever it
# next takes a new lock, which depends on what its caches hold.  Taking one here
# makes that the same moment on both servers.
sub catch_up
{
	my ($connection) = @_;

	return if $connection->{transaction} eq 'E';
	if ($connection->{behind} && $connection->{transaction} eq 'T')
	{
		$_->query(q{SELECT pg_relation_size('pg_am')})
		  for @{ $connection->{sessions} };
	}
	$_->{behind} = 1 for values %connections;
	$connection->{behind} = 0;
	return;
}

# The servers number their objects and temporary schemas differently.
sub comparable
{
	my ($result) = @_;

	return outcome($result) =~ s/(OID |pg_temp_)\d+/$1/gr;
}

# Returns the stock server's result and, if the other differs, both as text.
sub run_step
{
	my ($step) = @_;
	my ($name, $line) = @{$step};

	if ($line eq '\connect')
	{
		disconnect($name);
		$step = [ $name, q{} ];
	}

	my $connection = connection($name);
	my @sessions = @{ $connection->{sessions} };

	catch_up($connection);
	for my $side (keys @sessions)
	{
		my ($sql, $data) = split / <</, dialect($step, $side);

		$sessions[$side]
		  ->start($sql // q{}, copy => ($data // q{}) =~ tr/,/\n/r);
	}

	my @results = map { $_->result } @sessions;

	$connection->{transaction} = $results[0]{transaction};

	# A switch has no counterpart, and may fail only for want of a lock.
	return $results[0],
	  $results[0]{state} =~ /^(55P03)?$/ ? undef : outcome($results[0])
	  if $name eq 'D';

	# Different commands name themselves in their messages.
	my ($got, $expected) =
	  map { $line =~ /\{SET/ ? $_->{state} : comparable($_) } @results;

	return $results[1],
	  $got eq $expected ? undef : "$sort{method}:\n$got\nstock:\n$expected";
}

# Returns the first difference, if any, and the steps up to it.
sub replay
{
	my (@steps) = @_;

	start_afresh();
	for my $i (0 .. $#steps)
	{
		my (undef, $difference) = run_step($steps[$i]);

		return $difference, @steps[ 0 .. $i ] if $difference;
	}
	return;
}

# Removes ever smaller runs of steps for as long as a difference remains.
sub shrink
{
	my ($difference, @steps) = @_;

	for my $run (grep { $_ < @steps } 256, 64, 16, 4, 2, 1, 1)
	{
		for (my $at = @steps - 1 - $run; $at >= 0; $at -= $run)
		{
			next if $at + $run >= @steps;

			my @shorter =
			  replay(@steps[ 0 .. $at - 1, $at + $run .. $#steps ]);

			($difference, @steps) = @shorter if @shorter;
		}
	}
	return $difference, @steps;
}

sub report
{
	my ($seed, $difference, @steps) = @_;

	diag join "\n", "To repeat: SEQLOCAL_SEED=$seed SEQLOCAL_RUNS=1",
	  'After the set-up in t/lib/SequenceProgram.pm:',
	  (map { "$_->[0]: " . dialect($_, 0) } @steps), 'The last step gave',
	  $difference;
	return;
}

# Returns what replay would, and adds to the tally of what was covered.
sub run_program
{
	my ($program, $tally) = @_;
	my @steps;

	start_afresh();
	while (@steps < $length)
	{
		my ($kind, $step) = $program->next_step;
		my ($result, $difference) = run_step($step);

		push @steps, $step;
		return $difference, @steps if $difference;
		$program->observe($step, $result);
		$result->{state}
		  ? $tally->{errors}{ $result->{state} }++
		  : $tally->{succeeded}{$kind}++;
		$tally->{succeeded}{$_}++ for grep { /PREPARE/ } @{ $result->{tags} };
	}

	if ($sort{shared})
	{
		my ($bare) = @{ connection('C')->{sessions} };

		$bare->query('ROLLBACK; RESET ROLE');
		$tally->{loaded_in_c} += has_library($bare);
	}

	disconnect(keys %connections);
	my ($observer) = @{ connection('D')->{sessions} };
	$observer->attempt(q{ROLLBACK PREPARED 'p'});
	my ($counts) = $observer->rows('SELECT coalesce(sum(served), 0), '
		  . 'coalesce(sum(refills), 0) FROM seqlocal.stats');
	$tally->{served} += $counts->[0];
	$tally->{refills} += $counts->[1];
	return;
}

sub check_coverage
{
	my ($tally, @kinds) = @_;
	my @errors = qw(0A000 22003 2200H 22023 25006 42501 42P01 55000 55P03);

	push @kinds, 'COMMIT PREPARED', 'ROLLBACK PREPARED';
	is_deeply([ grep { !$tally->{succeeded}{$_} } @kinds ],
		[], "$sort{title}: every kind of step succeeded at some point");
	is_deeply([ grep { !$tally->{errors}{$_} } @errors ],
		[], "$sort{title}: every usual error was met");
	cmp_ok($tally->{served}, '>', 1000 * @seeds,
		"$sort{title}: the method served many values");
	cmp_ok($tally->{served}, '>', 2 * $tally->{refills},
		"$sort{title}: most of them from blocks")
	  if $sort{method}{blocks};
	is($tally->{loaded_in_c}, 0, "$sort{title}: C never had the library")
	  if $sort{shared};
	return;
}

sub run_programs
{
	my (%options) = @_;
	my ($program, %tally);

	%sort = (settings => {}, %options);
	for my $seed (@seeds)
	{
		$program = SequenceProgram->new($seed, %sort{qw(method shared)});

		my @failure = run_program($program, \%tally);

		next if ok(!@failure, "$sort{title}: program $seed");

		# Shrinking is slow, and one bug tends to break many programs.
		state $failures = 0;
		++$failures <= 3
		  ? report($seed, shrink(@failure))
		  : diag "Step $#failure, @{ $failure[-1] }, gave\n$failure[0]";
	}
	disconnect(keys %connections);
	note explain \%tally;

	# A few programs, run to repeat a failure, cannot cover everything.
	check_coverage(\%tally, $program->kinds) if @seeds * $length >= 5000;
	return;
}

for my $method (methods('consecutive', 'blocks'))
{
	run_programs(
		title => "$method, statement_order $_",
		method => $method,
		settings => { 'seqlocal.statement_order' => $_ }) for qw(on off);
}

$nodes[0]->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
$nodes[0]->restart;
run_programs(title => "$_, three connections", method => $_, shared => 1)
  for methods('consecutive', 'exact');

done_testing();
