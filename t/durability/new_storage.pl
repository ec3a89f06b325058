# SET LOGGED and CREATE DATABASE copy a sequence's page, with its count of
# values logged ahead, to storage for which no such record exists.

use strict;
use warnings;

use SeqlocalDraws qw(connect_for renew_schema draw);
use SeqlocalTest qw(methods);
use SeqlocalWal qw(start_quiet_node crash_by_shutdown);
use Test::More;

my $SWITCH = 'ALTER SEQUENCE @ SET ACCESS METHOD <method>';
my $ONE = q{SELECT nextval('@')};
my $MANY = q{SELECT count(nextval('@')) FROM generate_series(1, 1000)};
my $LOGGED = 'ALTER SEQUENCE @ SET LOGGED';
my $UNLOGGED = 'ALTER SEQUENCE @ SET UNLOGGED';
my @UNROUTED = (
	q{CREATE TABLE @_check (x int CHECK (nextval('@') > 0))},
	'INSERT INTO @_check VALUES (1)');

# What happens to a new logged, builtin sequence, named @, before five values
# are committed
my %history = (
	one_value => [ $SWITCH, $UNLOGGED, $ONE, $LOGGED ],
	block_in_hand => [ $SWITCH, $UNLOGGED, $MANY, $LOGGED ],
	there_and_back => [ $SWITCH, $ONE, $UNLOGGED, $LOGGED ],
	drawn_in_both => [ $SWITCH, $MANY, $UNLOGGED, $ONE, $LOGGED ],
	in_one_transaction =>
	  [ $SWITCH, $ONE, 'BEGIN', $UNLOGGED, $ONE, $LOGGED, $ONE, 'COMMIT' ],
	rolled_back => [ $SWITCH, $ONE, 'BEGIN', $UNLOGGED, $MANY, 'ROLLBACK' ],
	switched_before => [ $UNLOGGED, $ONE, $SWITCH, $LOGGED ],
	switched_after => [ $UNLOGGED, $ONE, $LOGGED, $SWITCH ],
	unrouted_before => [ $SWITCH, $UNLOGGED, @UNROUTED, $LOGGED ],
	unrouted_after => [ $SWITCH, $UNLOGGED, $ONE, $LOGGED, @UNROUTED ],
	drawn_while_new =>
	  [ $SWITCH, 'BEGIN', 'ALTER SEQUENCE @ RESTART', $ONE, 'COMMIT' ]);

sub set_logged
{
	my ($node, $method) = @_;
	my ($session, $other) = map { connect_for($node, $method) } 1, 2;
	my $start = "START $method->{start}";
	my %committed;

	renew_schema($session);
	for my $name (sort keys %history)
	{
		# Such a method can only come after the sequence is logged for good.
		next if $method->{logged_only} && "@{ $history{$name} }" =~ /<method>.*LOGGED/;

		for my $drawer (qw(same other))
		{
			my $sequence = "${name}_$drawer";

			$session->script(
				map { s/@/$sequence/gr =~ s/<method>/$method/r }
				  "CREATE SEQUENCE @ $start USING builtin",
				@{ $history{$name} });
			$committed{$sequence} =
			  draw($drawer eq 'same' ? $session : $other, $sequence, 5);
		}
	}

	$committed{t_id_seq} = $session->script(
		"CREATE UNLOGGED TABLE t (id bigint GENERATED ALWAYS AS IDENTITY ($start))",
		'INSERT INTO t DEFAULT VALUES',
		'ALTER TABLE t SET LOGGED',
		'INSERT INTO t SELECT FROM generate_series(1, 5)',
		'SELECT max(id) FROM t') unless $method->{logged_only};
	return (\%committed, $session, $other);
}

my @CLONED = qw(one_value block_taken drawn_as_builtin);

sub fill_template
{
	my ($node, $method, $database) = @_;
	my $session = connect_for($node, $method, database => $database);

	renew_schema($session,
		map { "CREATE SEQUENCE $_ START $method->{start} USING builtin" } @CLONED);
	draw($session, 'drawn_as_builtin');
	$session->query(
		"SELECT seqlocal.set_schema_access_method('$method->{schema}', '$method')");
	draw($session, 'one_value');
	draw($session, 'block_taken', 1000);
	$session->quit;
	return;
}

sub draw_from_clone
{
	my ($node, $method, $database) = @_;
	my $session = connect_for($node, $method, database => $database);

	return ({ map { $_ => draw($session, $_, 5) } @CLONED }, $session);
}

# Has each method commit values, and crashes.  $commit returns a hash of
# sequence => the last value committed, and then its sessions, which must stay
# open: one that gave back a tail could write the record that is missing.
sub survives_crash
{
	my ($node, $database, $commit, $name) = @_;
	my %outcome = map { $_ => [ $commit->($node, $_, $database) ] } methods();

	crash_by_shutdown($node);
	for my $method (methods())
	{
		my $session = connect_for($node, $method, database => $database);
		my $committed = $outcome{$method}[0];

		$method->resumes_ok(draw($session, $_), $committed->{$_}, "$method, $name: $_")
		  for sort keys %{$committed};
		$session->quit;
	}
	return;
}

sub test_clone
{
	my ($node, $level, $strategy) = @_;
	my ($template, $clone) = ("${strategy}_template", "${strategy}_clone");

	$node->safe_psql('postgres', "CREATE DATABASE $template");
	$node->safe_psql($template, 'CREATE EXTENSION seqlocal');
	fill_template($node, $_, $template) for methods();
	$node->safe_psql('postgres',
		"CREATE DATABASE $clone TEMPLATE $template STRATEGY $strategy");
	survives_crash($node, $clone, \&draw_from_clone, "$level, $strategy clone");
	return;
}

# At "minimal", a transaction logs nothing for storage that it has created.
for my $level (qw(replica minimal))
{
	my $node = start_quiet_node($level, conf => "wal_level = $level");

	survives_crash($node, 'postgres', \&set_logged, $level);
	test_clone($node, $level, $_) for qw(wal_log file_copy);
	$node->stop;
}

done_testing();
