# Changes reach a backend that holds a block, and only the changes meant for it,
# in the situations that an isolation test cannot set up.

use strict;
use warnings;

use Test::More;
use Time::HiRes qw(sleep);

use SeqlocalDraws qw(connect_for renew_schema draw warm);
use SeqlocalTest qw(variants start_node);
use WireSession;

my $node = start_node(
	'main',
	preload => q{},
	conf => "max_prepared_transactions = 2\nautovacuum = off");

# The method under test, and its sessions.  The last lacks the library.
my ($method, $holder, $changer, $unaware);

sub connect_loaded
{
	my (%parameters) = @_;

	return connect_for($node, $method,
		session_preload_libraries => 'seqlocal', %parameters);
}

# Leaves the holder warm, with 1000 as its last value.  Returns the position.
sub start_afresh
{
	$changer->query('DROP SEQUENCE IF EXISTS s; CREATE SEQUENCE s');
	warm($holder, 's', $method) == 1000
	  or die "the holder's first statement left it no tail\n";
	return $changer->query('SELECT last_value FROM s');
}

# Prepares a change, lets the holder's draw wait for it, and has the transaction
# ended by a backend without the library.  Returns the result of the draw.
sub draw_across
{
	my ($change, $verdict) = @_;

	$changer->query("BEGIN; $change; PREPARE TRANSACTION 'change'");
	$holder->start(q{SELECT nextval('s')});
	$holder->wait_until_blocked($unaware);
	$unaware->query("$verdict PREPARED 'change'");

	my $result = $holder->result;
	return $result->{state} || $result->{rows}[0][0];
}

# change => what the next draw gives after its commit, given the position
my %changes = (
	'ALTER SEQUENCE s RESTART 77' => sub { 77 },
	'ALTER SEQUENCE s INCREMENT 5000' => sub { 5000 + shift },
	q{SELECT nextval('s'); ALTER SEQUENCE s SET ACCESS METHOD builtin} =>
	  sub { 2 + shift },
	'DROP SEQUENCE s' => sub { qr/^(?:42P01|XX000)$/ },);

sub prepared_changes
{
	for my $change (sort keys %changes)
	{
		my $expected = $changes{$change}->(start_afresh());

		like(draw_across($change, 'COMMIT'),
			ref $expected ? $expected : qr/^$expected$/,
			"COMMIT PREPARED: $change");

		start_afresh();
		like(draw_across($change, 'ROLLBACK'),
			qr/^1(?!000)\d{3}$/, "ROLLBACK PREPARED: $change");
	}

	for my $verdict (qw(COMMIT ROLLBACK))
	{
		start_afresh();
		$changer->query(
			q{BEGIN; SELECT setval('s', 5000); PREPARE TRANSACTION 'set'});
		is(draw($holder, 's'), 5001, 'a prepared setval is in effect at once');
		$unaware->query("$verdict PREPARED 'set'");
		is(draw($holder, 's'), 5002, "and after $verdict PREPARED");

		# The preparing backend is not told how its transaction ends.
		start_afresh();
		$holder->query('BEGIN; ALTER SEQUENCE s RESTART 50000');
		my $restarted = warm($holder, 's', $method);
		$holder->query(q{PREPARE TRANSACTION 'own'});
		$unaware->query("$verdict PREPARED 'own'");

		my $value = draw($holder, 's');
		ok( $verdict eq 'COMMIT' ? $value > $restarted : $value == 1001,
			"values drawn after a restart, then $verdict PREPARED"
		) or diag "drew $value";
		cmp_ok(draw($unaware, 's'), '>', $value, 'the relation accounts for it');
	}

	start_afresh();
	$holder->query(q{BEGIN; SELECT nextval('s'); PREPARE TRANSACTION 'draw'});
	is( $changer->attempt('SET LOCAL lock_timeout = 10; ALTER SEQUENCE s RESTART')
		  ->{state},
		'55P03',
		'a prepared transaction that drew while warm keeps its lock');
	$unaware->query(q{COMMIT PREPARED 'draw'});
	is(draw($holder, 's'), 1002, 'its backend carries on');
	return;
}

# Changes by a backend without the library
sub unseen_changes
{
	start_afresh();
	$unaware->query('ALTER SEQUENCE s RESTART');
	is(draw($holder, 's'), 1, 'an unseen RESTART takes effect at once');

	for my $begin (q{}, 'BEGIN')
	{
		start_afresh();
		$holder->query("$begin; SELECT nextval('s')");
		$unaware->query(q{SELECT setval('s', 5000)});
		unless ($method->{statement_order})
		{
			is(draw($holder, 's'), 1002, 'the block is in use until max_age');
			$holder->query('SET seqlocal.max_age = 50');
			sleep 0.06;
		}
		is(draw($holder, 's'), 5001,
			'an unseen setval takes effect' . ($begin && ', in a transaction too'));
		$holder->query("$begin; COMMIT; RESET seqlocal.max_age");
	}

	my $position = start_afresh();
	$unaware->query("SELECT setval('s', $position)");
	$holder->query('DISCARD SEQUENCES');
	is(draw($unaware, 's'), $position + 1,
		'no tail goes back over an unseen setval to the same position');
	return;
}

# A trigger's expression is set up once in a transaction, so nothing but the
# start of the executor shows that a new statement is using it.
my $TRIGGER = <<'END';
CREATE TABLE numbered (id bigint);
CREATE FUNCTION number() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN NEW.id := nextval('s'); RETURN NEW; END $$;
CREATE TRIGGER number BEFORE INSERT ON numbered
FOR EACH ROW EXECUTE FUNCTION number();
INSERT INTO numbered SELECT FROM generate_series(1, 1000);
END

# The planner tries an operator on a column's common values.
my $OPERATOR = <<'END';
CREATE FUNCTION draws(int, int) RETURNS boolean LANGUAGE plpgsql
AS $$ BEGIN RAISE NOTICE 'drew %', nextval('s'); RETURN true; END $$;
CREATE OPERATOR === (LEFTARG = int, RIGHTARG = int, FUNCTION = draws,
                     RESTRICT = eqsel);
CREATE TABLE ones AS SELECT 1 AS one FROM generate_series(1, 1000);
ANALYZE ones;
SELECT count(*) FROM ones WHERE one === 1;
END

sub long_lived_expressions
{
	my $begin = 'BEGIN; SET LOCAL seqlocal.max_age = '
	  . ($method->{statement_order} ? q{'1h'} : 500);
	my $setval = sub {
		$unaware->query(q{SELECT setval('s', 5000)});
		sleep 0.51 unless $method->{statement_order};
	};

	start_afresh();
	$holder->script($begin, $TRIGGER);
	$setval->();
	is($holder->query('INSERT INTO numbered DEFAULT VALUES RETURNING id'),
		5001, 'an unseen setval reaches an expression that outlives its statement');
	$holder->query('ROLLBACK');

	start_afresh();
	$holder->script($begin, $OPERATOR);
	$setval->();
	like(
		$holder->attempt('SELECT FROM ones WHERE one === 1 LIMIT 0')->{notices}[0],
		qr/drew 5001/,
		'and one that the planner evaluates');
	$holder->query('ROLLBACK');
	return;
}

# The transaction begins too early to hear of the switch by itself.
sub switch_from_cache
{
	$changer->query(
		'DROP SEQUENCE IF EXISTS s; CREATE SEQUENCE s CACHE 1000 USING builtin');
	draw($holder, 's');
	$holder->query('BEGIN');
	$changer->query("ALTER SEQUENCE s SET ACCESS METHOD $method");
	is_deeply([ map { draw($holder, 's') } 1, 2 ],
		[ 1001, 1002 ], 'the server caches nothing more after a switch');
	$holder->query('COMMIT');
	return;
}

# Clones have sequences with the same OID.
sub clones
{
	my @databases = map { "${_}_$method->{schema}" } qw(original clone);

	$unaware->query("CREATE DATABASE $databases[0]");
	my $creator = connect_loaded(database => $databases[0]);
	renew_schema($creator, 'CREATE EXTENSION seqlocal', 'CREATE SEQUENCE s');
	$creator->quit;
	$unaware->query("CREATE DATABASE $databases[1] TEMPLATE $databases[0]");

	my ($original, $clone, $setter) =
	  map { connect_loaded(database => $_) } @databases[ 0, 1, 1 ];
	my $oid = q{SELECT 's'::regclass::oid};

	is($clone->query($oid), $original->query($oid), 'a clone has the same OIDs');
	warm($_, 's', $method) for $original, $clone;
	$setter->query(q{SELECT setval('s', 5000)});
	is_deeply([ map { draw($_, 's') } $original, $clone, $original ],
		[ 1001, 5001, 1002 ], 'setval in the clone moves only the clone');
	is_deeply(
		[ map { $_->query('SELECT served FROM seqlocal.stats') } $original, $clone ],
		[ 1002, 1001 ],
		'each database has its own statistics');
	$_->quit for $original, $clone, $setter;
	return;
}

# Sequences share epochs, so a setval also reaches blocks that it does not
# concern.
sub crowded_epochs
{
	my $refills =
	  q{SELECT refills FROM seqlocal.stats WHERE sequence = 's'::regclass};
	my @values;

	start_afresh();
	my $refills_before = $changer->query($refills);
	for my $first (map { 1 + 500 * $_ } 0 .. 9)
	{
		$changer->query(
			"SELECT setval('crowd.s' || i, 7)
			 FROM generate_series($first, $first + 499) i");
		push @values, draw($holder, 's');
	}
	is_deeply(\@values, [ 1001 .. 1010 ], 'setval on other sequences leaves no gap');
	cmp_ok($changer->query($refills),
		'>', $refills_before, 'although one of them shared the epoch');
	return;
}

$node->safe_psql(
	'postgres', q{
	LOAD 'seqlocal';
	CREATE SCHEMA crowd;
	DO $$ BEGIN
	  FOR i IN 1..5000 LOOP
	    EXECUTE format('CREATE SEQUENCE crowd.s%s USING seqlocal', i);
	    IF i % 500 = 0 THEN COMMIT; END IF;
	  END LOOP;
	END $$});

for my $variant (variants('counting'))
{
	$method = $variant;
	($holder, $changer) = map { connect_loaded() } 1, 2;
	$unaware = WireSession->new($node, search_path => $method->{schema});
	renew_schema($changer);

	subtest $method->{title} => sub {
		# In these, one session moves the sequence while another's transaction is
		# drawing from it.
		if ($method->{concurrent})
		{
			prepared_changes();
			unseen_changes();
			long_lived_expressions();
		}
		switch_from_cache();
		clones();
		crowded_epochs() if $method->{blocks};
	};
	$_->quit for $holder, $changer, $unaware;
}

done_testing();
