# Random commands and inserts on a Citus cluster, against a ledger of the methods
# that were chosen and the ids that were returned.

use strict;
use warnings;

use Dice;
use List::Util qw(uniq);
use Neighbours qw(require_extension citus_cluster clock_floor);
use SeqlocalDraws qw(connect_to);
use Test::More;

require_extension('citus');

my $STEPS = 25;
my @nodes = citus_cluster();
my @sessions = map { connect_to($_) } @nodes;
my $coordinator = $sessions[0];

# Each takes the dice and the ledger, updates that, and returns SQL or nothing.
my @COMMANDS = (
	sub {
		my ($dice, $table) = @_;

		$table->{method} = $dice->pick(qw(builtin ordered seqlocal snowflake snowflake));
		return "ALTER SEQUENCE $table->{sequence} SET ACCESS METHOD $table->{method}";
	},
	sub {
		my ($dice, $table) = @_;

		return if $table->{is_distributed}++;
		return $dice->pick(
			"SELECT create_distributed_table('$table->{name}', 'k')",
			"SELECT create_distributed_table('$table->{name}', 'id', colocate_with => 'none')",
			"SELECT create_distributed_table('$table->{name}', NULL, colocate_with => 'none')",
			"SELECT create_reference_table('$table->{name}')",
			"SELECT citus_add_local_table_to_metadata('$table->{name}')");
	},
	sub {
		my ($dice, $table) = @_;

		return if !$table->{is_distributed} || $dice->percent(50);
		$table->{is_distributed} = 0;
		return "SELECT undistribute_table('$table->{name}')";
	},
	sub {
		my ($dice, $table) = @_;
		my $old = $table->{sequence};

		$table->{sequence} .= 'x';
		return "ALTER SEQUENCE $old RENAME TO $table->{sequence}";
	},
	sub {
		my ($dice) = @_;
		my $node = $dice->pick(@nodes[ 1, 2 ]);

		return sprintf q{SET citus.metadata_sync_mode = %s; SELECT start_metadata_sync_to_node('%s', %d)},
		  $dice->pick(qw(transactional nontransactional)), $node->host, $node->port;
	});

# Inserts through each node that has the table, and returns what was wrong.
sub faults_of
{
	my ($dice, $table) = @_;
	my @faults;

	for my $number ($table->{is_distributed} ? 1 .. 3 : 1)
	{
		my $session = $sessions[ $number - 1 ];
		my $floor = clock_floor($session);
		my $rows = $dice->pick('VALUES (1)', 'VALUES (1), (2)', 'SELECT generate_series(1, 20)');
		my @ids = map { $_->[0] } $session->rows("INSERT INTO $table->{name} (k) $rows RETURNING id");
		my $method = $session->query(
			"SELECT access_method FROM seqlocal.sequences WHERE sequence = '$table->{sequence}'::regclass");

		push @faults, "node $number has $method" if $method ne $table->{method};
		push @faults, map { "id $_ again" } grep { $table->{ids}{$_}++ } @ids;
		push @faults, map { "id $_ on node $number" }
		  grep { $table->{method} eq 'snowflake' && ($_ < $floor || $_ % 1024 != $number) } @ids;
	}
	return @faults;
}

for my $seed (Dice::seeds(3))
{
	my $dice = Dice->new($seed);
	my $table = { name => "t$seed", sequence => "t${seed}_id_seq", method => 'builtin' };
	my (@log, @faults);

	$coordinator->query("CREATE TABLE $table->{name} (id bigserial, k int)");
	while (@log < $STEPS && !@faults)
	{
		my $sql = $dice->pick(@COMMANDS)->($dice, $table) or next;

		push @log, $sql;
		$coordinator->script(split /; /, $sql);
		@faults = faults_of($dice, $table);
	}
	is(join(', ', uniq @faults), q{}, "seed $seed") or diag(join "\n", @log);
	$coordinator->query("DROP TABLE $table->{name}");
}

done_testing();
