# A method that draws every value from the page pays for its speed in two ways,
# and both are bounded.  It keeps buffers pinned, but few and only within a
# statement.  And it logs further ahead, but only while it is busy.

use strict;
use warnings;

use List::Util qw(max);
use Test::More;

use RawCalls;
use SeqlocalDraws qw(connect_to draw);
use SeqlocalTest qw(methods);
use SeqlocalWal qw(crash_by_shutdown start_quiet_node);

my $MAX_PINS = 8;
my $MAX_SKIP = 4096;
my $SEQUENCES = 40;

my $node = start_quiet_node('main');
my $observer = connect_to($node);

$observer->query(<<~'SQL');
	CREATE EXTENSION pg_buffercache;
	CREATE FUNCTION pins() RETURNS bigint LANGUAGE sql AS
	  'SELECT coalesce(sum(pinning_backends), 0) FROM pg_buffercache
	   WHERE relfilenode >= 16384';

	-- The executor never starts for this one, so none of its hooks fires.
	CREATE FUNCTION assigns(s regclass DEFAULT NULL) RETURNS bigint LANGUAGE plpgsql
	  AS $$BEGIN s := coalesce(s, 's1'::text::regclass);
	       RETURN nextval(s) - nextval(s); END$$;
	CREATE FUNCTION bare() RETURNS bigint LANGUAGE plpgsql
	  AS 'BEGIN RETURN assigns(); END';
	CREATE FUNCTION folded() RETURNS bigint IMMUTABLE LANGUAGE plpgsql
	  AS 'BEGIN RETURN assigns(); END';
	CREATE FUNCTION fails() RETURNS bigint LANGUAGE plpgsql
	  AS 'BEGIN RETURN assigns() / 0; END';
	CREATE FUNCTION catches(divisor int) RETURNS int LANGUAGE plpgsql
	  AS 'BEGIN RETURN 1 / divisor; EXCEPTION WHEN division_by_zero THEN RETURN 0; END';
	CREATE FUNCTION run(command text) RETURNS bigint LANGUAGE plpgsql
	  AS 'BEGIN EXECUTE command; RETURN 0; END';
	CREATE DOMAIN drawing AS int CHECK (assigns() IS NOT NULL);

	CREATE TABLE t (n bigint);
	CREATE FUNCTION on_insert() RETURNS trigger LANGUAGE plpgsql
	  AS 'BEGIN NEW.n := assigns(); RETURN NEW; END';
	CREATE CONSTRAINT TRIGGER later AFTER INSERT ON t INITIALLY DEFERRED
	  FOR EACH ROW EXECUTE FUNCTION on_insert();
	SQL

my $BURST = q{SELECT nextval('s1') FROM generate_series(1, 50)};

# title => what a session does in an open transaction: statements, or a function
# of the session.  Those that fail or wait would show here as well.
my @SITUATIONS = (
	'a statement' => [$BURST],
	'PL/pgSQL assignments' => [q{DO 'DECLARE v bigint := assigns(); BEGIN END'}],
	'an argument of EXECUTE' =>
	  [ 'PREPARE p (bigint) AS SELECT $1', q{EXECUTE p(nextval('s1'))} ],
	'a call that the planner evaluates' => ['EXPLAIN SELECT folded()'],
	'COPY' => [
		q{CREATE TEMP TABLE copied (id bigint DEFAULT nextval('s1'), n int)},
		q{COPY copied (n) FROM PROGRAM 'seq 50'}
	],
	'a FETCH from a cursor that stays open' =>
	  [ "DECLARE c CURSOR FOR $BURST", 'FETCH 5 FROM c' ],
	'the commit of a held cursor' =>
	  [ "DECLARE c CURSOR WITH HOLD FOR $BURST", 'COMMIT' ],
	'a portal that is suspended' => [ sub { shift->bind_and_fetch($BURST, 5) } ],
	'binding a parameter' =>
	  [ sub { shift->bind_and_fetch('SELECT $1::drawing', 0, 1) } ],
	'a fast-path call' => [ sub { shift->call_function('bare') } ],
	'a fast-path call that fails' => [ sub { shift->call_function('fails') } ],
	'an error' => ['SELECT fails()'],
	'an error in a savepoint' => [ 'SAVEPOINT a', 'SELECT fails()' ],
	'an error that is caught' => [
		q{DO 'BEGIN PERFORM assigns(); BEGIN PERFORM fails();
		      EXCEPTION WHEN division_by_zero THEN PERFORM assigns(); END; END'}
	],
	'a savepoint that created the sequence' => [
		'SAVEPOINT a', 'CREATE SEQUENCE made', q{SELECT assigns('made')},
		'ROLLBACK TO a'
	],
	'a savepoint that restarted the sequence' => [
		'SAVEPOINT a', 'ALTER SEQUENCE s1 RESTART', $BURST, 'ROLLBACK TO a', $BURST
	],
	'a caught error that undoes new sequences and storage' => [
		q{DO $$DECLARE v bigint := assigns(); BEGIN
		    BEGIN
		      CREATE SEQUENCE made; CREATE TEMP SEQUENCE fleeting;
		      ALTER SEQUENCE s1 RESTART;
		      v := assigns('made'::text) + assigns('fleeting'::text) + fails();
		    EXCEPTION WHEN division_by_zero THEN v := assigns();
		    END;
		  END$$}
	],
	'a statement that draws and restarts' => [
		q{SELECT assigns(), run('ALTER SEQUENCE s1 RESTART'), assigns()}, 'COMMIT'
	],
	'a statement that draws and drops' => [
		'CREATE SEQUENCE made; CREATE TEMP SEQUENCE fleeting',
		q{SELECT assigns('made'), assigns('fleeting'),
		         run('DROP SEQUENCE made, fleeting')},
		'COMMIT'
	],
	'a statement that draws and discards' =>
	  [q{SELECT assigns(), run('DISCARD SEQUENCES'), assigns()}],
	'a procedure that commits' => [
		'COMMIT',
		q{DO 'DECLARE v bigint; BEGIN v := assigns(); COMMIT;
		      v := assigns(); ROLLBACK; v := assigns(); END'}
	],
	'a deferred trigger, at SET CONSTRAINTS' =>
	  [ 'INSERT INTO t VALUES (1)', 'SET CONSTRAINTS ALL IMMEDIATE' ],
	'a deferred trigger, at commit' => [ 'INSERT INTO t VALUES (1)', 'COMMIT' ],
	'a deferred trigger, at PREPARE TRANSACTION' => [
		'INSERT INTO t VALUES (1)', q{PREPARE TRANSACTION 'p'}, q{COMMIT PREPARED 'p'}
	],);

# The server warns of a pin that a transaction leaves, and drops it.
sub check_no_pin_after
{
	my ($method, $title, $actions) = @_;
	my $session = RawCalls->new($node, 'seqlocal.default_access_method' => "$method");
	my @faults;

	$session->query('BEGIN');
	for my $action (@{$actions}, 'SELECT', 'ROLLBACK')
	{
		my $result = ref $action ? $action->($session) : $session->attempt($action);
		my $pins = $observer->query('SELECT pins()');

		push @faults, "$pins pins after $action" if $pins;
		push @faults, grep { !/^25P01/ } @{ $result->{notices} };
		push @faults, $result->{message} if $result->{state} !~ /^(22012|25P02)?$/;
	}
	$session->quit;
	is("@faults", q{}, "$method: no pin is left after $title");
	return;
}

# The others draw from a block, or count in memory until the commit.
sub keeps_pins
{
	my ($method) = @_;

	return !$method->{blocks} && !$method->{transactional};
}

sub check_pins_are_bounded
{
	my ($method) = @_;
	my $most = $observer->query(
		"SELECT max(pins) FROM (
		   SELECT nextval(('s' || 1 + g % $SEQUENCES)::regclass),
		          CASE WHEN g % 15 = 0 THEN pins() END pins
		   FROM generate_series(1, 3 * $SEQUENCES) g) q");

	cmp_ok($most, '<=', $MAX_PINS, "$method: $SEQUENCES sequences take few pins");
	cmp_ok($most, '>', 0, "$method: and those can be seen") if keeps_pins($method);
	return;
}

# The abort of a subtransaction may delete a sequence's storage, in the middle of a
# statement.  No statement ends here between the draws and the count of pins.
sub check_abort_releases_pins
{
	my ($method) = @_;
	my $sql = q{SELECT nextval('s1') * 0, nextval('s1') * 0, catches(%d), pins()};

	is( join(q{ }, map { $observer->query(sprintf $sql, $_) } 1, 0),
		'0|0|1|1 0|0|0|0',
		"$method: a subtransaction's abort releases the pin, and its commit does not");
	return;
}

for my $method (methods())
{
	$observer->query("DROP SEQUENCE IF EXISTS s$_; CREATE SEQUENCE s$_ USING $method")
	  for 1 .. $SEQUENCES;
	check_pins_are_bounded($method);
	check_abort_releases_pins($method) if keeps_pins($method);
	check_no_pin_after($method, @SITUATIONS[ 2 * $_, 2 * $_ + 1 ])
	  for 0 .. @SITUATIONS / 2 - 1;
}

# sequence => [its method, its kind of use, the last value drawn]
my %used;

sub use_sequence
{
	my ($method, $use, @counts) = @_;
	my $sequence = 'used_' . keys %used;

	$observer->query("CREATE SEQUENCE $sequence USING $method");
	$used{$sequence} = [ $method, $use, (map { draw($observer, $sequence, $_) } @counts)[-1] ];
	return $sequence;
}

my @exact = methods('exact', 'consecutive');
my @rested = map { use_sequence($_, 'rested', 100_000) } @exact;

# A method forgets that it was busy, and after a checkpoint it logs anew.
sleep 3;
$observer->query('CHECKPOINT');
$used{$_}[2] = draw($observer, $_) for @rested;

for my $method ('builtin', @exact)
{
	use_sequence($method, 'quiet', (1) x $_) for 1, 2, 33, 34, 67, 100;
	use_sequence($method, 'busy', 200_000 + 1000 * $_) for 1 .. 5;
}

# Builtin sequences' records need a commit that flushes them.
$observer->query('INSERT INTO t VALUES (1)');
crash_by_shutdown($node);
$observer = connect_to($node);

my %skipped;

for my $sequence (keys %used)
{
	my ($method, $use, $last) = @{ $used{$sequence} };

	push @{ $skipped{$method}{$use} }, draw($observer, $sequence) - $last - 1;
}

for my $method (@exact)
{
	my %most = map { $_ => max @{ $skipped{$method}{$_} } } qw(quiet rested busy);
	my $builtin = max @{ $skipped{builtin}{quiet} };

	is_deeply([ grep { $_ < 0 } map { @{$_} } values %{ $skipped{$method} } ],
		[], "$method: a crash repeats nothing");
	cmp_ok($most{$_}, '<=', $builtin,
		"$method: a $_ sequence skips no more than a builtin one")
	  for qw(quiet rested);
	cmp_ok($most{busy}, '>', $builtin, "$method: a busy one logs further ahead");
	cmp_ok($most{busy}, '<=', $MAX_SKIP, "$method: but skips $MAX_SKIP at most");
}

done_testing();
