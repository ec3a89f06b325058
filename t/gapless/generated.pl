# Random statements on random tables leave the numbers from 1 to n in each scope, or fail.
# SEQLOCAL_SEED and SEQLOCAL_RUNS choose other tables, or more.

use strict;
use warnings;

use Dice;
use HealthReport qw(new_schema);
use NumberingProgram;
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $TRANSACTIONS = 40;

# A key may be repeated, and a row written twice, in any table.
my %ALWAYS_POSSIBLE = map { $_ => 1 } q{}, qw(23505 21000);
my %REFUSALS = map { $_ => 1 } qw(55000 23001 23502 0A000 27000);

my $session = connect_to(start_node('main'), jit => 'off');
my %outcomes;

# Returns what has gone wrong, if anything.
sub try_transaction
{
	my ($transaction) = @_;
	my $result;

	for my $statement (['BEGIN'], @{ $transaction->{statements} }, ['COMMIT'])
	{
		$result = $session->attempt($statement->[0], copy => $statement->[1]);
		last if $result->{state};
	}
	$session->query('ROLLBACK') if $result->{transaction} ne 'I';
	$outcomes{ $result->{state} }++;
	return "$result->{state} $result->{message}"
	  if !$ALWAYS_POSSIBLE{ $result->{state} } && ($transaction->{must_succeed} || !$REFUSALS{ $result->{state} });
	return $session->query($NumberingProgram::FAULTS);
}

for my $seed (Dice::seeds(42))
{
	my $program = NumberingProgram->new($seed);
	my $schema = new_schema($session, $program->{setup});
	my $fault = q{};

	for (1 .. $TRANSACTIONS)
	{
		my $transaction = $program->transaction;

		next if !length($fault = try_transaction($transaction));
		$fault .= join "\n", ', after:', map { $_->[0] } @{ $transaction->{statements} };
		last;
	}
	is($fault, q{}, "seed $seed: $program->{title}");
	is( $session->query(q{SELECT * FROM seqlocal.audit('t_n_seq') WHERE missing <> '{}' OR repeated <> '{}'}),
		q{}, "seed $seed: no counter is ahead of its rows");
	$session->query("DROP SCHEMA $schema CASCADE");
}

note(join q{, }, map { ($_ || 'committed') . ": $outcomes{$_}" } sort keys %outcomes);
cmp_ok($outcomes{$_} // 0, '>', 0, "some transactions end with '$_'") for q{}, '55000';

done_testing();
