# A committed value does not come back after a crash, however it was drawn.

use strict;
use warnings;

use SeqlocalDraws qw(connect_for renew_schema draw warm);
use SeqlocalTest qw(methods variants);
use SeqlocalWal qw(start_quiet_node crash_by_killing crash_by_shutdown);
use Test::More;

my $node = start_quiet_node('main');

my %crash = (
	'immediate shutdown' => sub { crash_by_shutdown($node) },
	'killed backend' => sub { crash_by_killing($node, shift->pid) });

# Each takes a session, the sequence that has the key's name, and its method,
# and returns the last value that it committed.
my %workload = (
	one_value => sub { draw(@_[ 0, 1 ]) },
	warmed => \&warm,
	default_start => \&warm,
	long_statement => sub { draw(@_[ 0, 1 ], 500_000) },
	wide_steps => sub { draw(@_[ 0, 1 ], 1000) },
	descending => \&warm,
	reserved => sub {
		shift->query(q{SELECT last_value FROM seqlocal.reserve('reserved', 1000000)});
	},
	moved_forward => sub {
		my ($session, $sequence, $method) = @_;

		warm($session, $sequence, $method);
		$session->query("SELECT setval('$sequence', " . $method->value(1_000_000) . ')');
		return draw($session, $sequence);
	},
	given_back => sub {
		my ($session, $sequence, $method) = @_;
		my $other = connect_for($node, $method);

		warm($other, $sequence, $method);
		$other->quit;
		return draw($session, $sequence, 8);
	},
	inserted_id_seq => sub {
		shift->script('INSERT INTO inserted SELECT FROM generate_series(1, 5000)',
			'SELECT max(id) FROM inserted');
	},
	copied_id_seq => sub {
		shift->query('COPY copied (x) FROM STDIN; SELECT max(id) FROM copied',
			copy => "1\n" x 5000);
	});

sub create_sequences
{
	my ($session, $method) = @_;
	my $start = $method->{start};

	renew_schema(
		$session,
		(   map { "CREATE SEQUENCE $_ START $start" }
			  qw(one_value warmed long_statement reserved moved_forward given_back)
		),
		"CREATE SEQUENCE default_start;
		 CREATE TABLE inserted (id $method->{serial} PRIMARY KEY);
		 ALTER SEQUENCE inserted_id_seq RESTART $start;
		 CREATE TABLE copied (
			id bigint GENERATED ALWAYS AS IDENTITY (START $start), x int)");
	$session->query(
		'CREATE SEQUENCE wide_steps INCREMENT 50;
		 CREATE SEQUENCE descending INCREMENT -1') if $method->{counting};
	$session->query(
		'CREATE UNLOGGED SEQUENCE unlogged START 7;
		 CREATE UNLOGGED SEQUENCE unlogged_builtin START 7 USING builtin')
	  unless $method->{logged_only};
	return;
}

# Returns a hash of sequence => the last value committed.
sub commit_values
{
	my ($session, $method) = @_;
	my %committed =
	  map { $_ => $workload{$_}->($session, $_, $method) }
	  grep { $session->query("SELECT to_regclass('$_')") } sort keys %workload;

	return \%committed if $method->{logged_only};

	draw($session, 'unlogged_builtin', 1000);
	my $unlogged = draw($session, 'unlogged', 1000);

	# The clock carries a sequence on, though it has started over.
	$committed{unlogged} = $unlogged unless $method->{counting};
	return \%committed;
}

sub carries_on
{
	my ($method, $committed, $name) = @_;
	my $session = connect_for($node, $method);

	for my $sequence (sort keys %{$committed})
	{
		my $before = $committed->{$sequence};
		my ($table) = $sequence =~ /(\w+)_id_seq/;
		my $after =
		  $table ? $session->query("INSERT INTO $table DEFAULT VALUES RETURNING id") : draw($session, $sequence);
		my $increment = $session->query(
			"SELECT seqincrement FROM pg_sequence
			 WHERE seqrelid = '$sequence'::regclass");

		ok( ($after - $before) / $increment > 0
			  && ($after - $before) % $increment == 0,
			"$name: $sequence carries on, by whole increments"
		) or diag("committed $before, then got $after");
		is($after, $before + $increment, "$name: $sequence skips nothing")
		  if $method->{transactional};
	}
	is( draw($session, 'unlogged'),
		draw($session, 'unlogged_builtin'),
		"$name: an unlogged sequence starts over like a builtin one"
	) if $method->{consecutive};
	$session->quit;
	return;
}

for my $how (sort keys %crash)
{
	my (@sessions, %committed);

	for my $method (variants())
	{
		push @sessions, connect_for($node, $method);
		create_sequences($sessions[-1], $method);
		$committed{ $method->{title} } = commit_values($sessions[-1], $method);
	}
	$crash{$how}->($sessions[0]);
	carries_on($_, $committed{ $_->{title} }, "$_->{title}, $how") for variants();
}

# The log runs ahead of the position, and must stop at the bounds.
connect_for($node, $_)->script(
	'CREATE SEQUENCE top START 9223372036854775805;
	 CREATE SEQUENCE bottom INCREMENT -1 START -9223372036854775806',
	q{SELECT nextval('top'), nextval('bottom') FROM generate_series(1, 3)})
  for methods('counting');
crash_by_shutdown($node);
for my $method (methods('counting'))
{
	is( connect_for($node, $method)->attempt("SELECT nextval('$_')")->{state},
		'2200H', "$method: a sequence used up to the $_ of bigint stays so")
	  for qw(top bottom);
}

done_testing();
