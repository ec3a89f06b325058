# After seqlocal.advance, no session gets a value up to the given one, whatever
# it held, and not after a crash either.

use strict;
use warnings;

use SeqlocalDraws qw(connect_to connect_for renew_schema draw warm);
use SeqlocalTest qw(variants builtin_method);
use SeqlocalWal qw(start_quiet_node freeze_wal_writer crash_by_killing);
use Test::More;

my $node = start_quiet_node('main');
my @all = (builtin_method(), variants());

sub test_held_values
{
	my ($method, $cache) = @_;
	my $name = "$method->{title}, CACHE $cache";
	my ($mover, $older, $newer) = map { connect_for($node, $method) } 1 .. 3;

	renew_schema($mover, "CREATE SEQUENCE s START $method->{start} CACHE $cache");
	warm($older, 's', $method);
	my $value = warm($newer, 's', $method) + 3 * $method->{step};

	$mover->query("SELECT seqlocal.advance('s', $value)");
	$newer->query('DISCARD SEQUENCES');
	cmp_ok(draw($_, 's'), '>', $value, "$name: held values are void")
	  for $older, $newer;
	$_->quit for $mover, $older, $newer;
	return;
}

# A setval computed from a drawn value would go back behind other draws.
sub test_concurrent_draws
{
	my ($method) = @_;
	my ($mover, @writers) = map { connect_for($node, $method) } 1 .. 3;

	renew_schema(
		$mover,
		"CREATE SEQUENCE s START $method->{start}",
		'CREATE UNLOGGED TABLE t (id bigint PRIMARY KEY)');
	$_->start(<<~"SQL") for $mover, @writers;
		INSERT INTO t SELECT id
		FROM (SELECT nextval('s') FROM generate_series(1, 20000) OFFSET 0) q (id)
		WHERE seqlocal.advance('s', id + 2 * $method->{step}) >= id
		SQL
	is_deeply(
		[ map { $_->result->{tags}[0] } $mover, @writers ],
		[ ('INSERT 0 20000') x 3 ],
		"$method->{title}: advancing amid draws repeats no value");
	$_->quit for $mover, @writers;
	return;
}

for my $method (@all)
{
	test_held_values($method, $_) for 1, 300;
	test_concurrent_draws($method);
}

my ($mover, $holder) = map { connect_to($node) } 1, 2;
$holder->script('CREATE SEQUENCE undone CACHE 10', q{SELECT nextval('undone')});
$mover->script(q{BEGIN; SELECT seqlocal.advance('undone', 100)}, 'ROLLBACK');
is($holder->query(q{SELECT nextval('undone'), last_value FROM undone}),
	'2|10', 'with a CACHE, a rollback undoes all of it');

# New storage starts with a copy of log_cnt, which no record backs.
my $session = connect_to($node);
$session->script(
	'CREATE SEQUENCE cached CACHE 2',
	q{SELECT nextval('cached')},
	q{SELECT seqlocal.advance('cached', 1)},
	'CREATE TABLE kept (id bigint)');
my $kept =
  $session->query(q{INSERT INTO kept VALUES (nextval('cached')) RETURNING id});

my $wal_writer = freeze_wal_writer($node);
$session->query(
	"SELECT seqlocal.advance('$_->{schema}.s', " . $_->value(1_000_000_000) . ')')
  for @all;
crash_by_killing($node, $wal_writer);

$session = connect_to($node);
cmp_ok(draw($session, "$_->{schema}.s"),
	'>', $_->value(1_000_000_000), "$_->{title}: it holds over a crash")
  for @all;
cmp_ok(draw($session, 'cached'), '>', $kept, 'so do draws from renewed storage');

done_testing();
