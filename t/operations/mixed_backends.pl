# Without shared_preload_libraries, backends with and without the library share
# a sequence.

use strict;
use warnings;

use SeqlocalDraws
  qw(connect_to connect_for renew_schema draw warm was_routed has_library);
use SeqlocalTest qw(variants method_settings start_node);
use SeqlocalWal qw(crash_by_shutdown);
use Test::More;

my $node = start_node('main', preload => q{}, conf => method_settings());

$node->safe_psql('postgres', 'CREATE DATABASE fresh');
my (undef, undef, $warning) = $node->psql('fresh', 'CREATE EXTENSION seqlocal');
like(
	$warning,
	qr/WARNING:  seqlocal is not preloaded.*HINT: .*shared_preload_libraries/s,
	'a bare CREATE EXTENSION warns, with the setting to change');

# how => [parameters of the connection, its first statement]
my %load = (
	'session_preload_libraries' =>
	  [ { session_preload_libraries => 'seqlocal' }, 'SELECT' ],
	'LOAD' => [ {}, q{LOAD 'seqlocal'} ],
	'LOAD in a transaction that rolled back' =>
	  [ {}, q{BEGIN; LOAD 'seqlocal'; ROLLBACK} ],
	'a function of the extension' => [ {}, 'SELECT seqlocal.status()' ]);

# The pauses interleave the sessions.
my $INSERTS = q{
	DO $$ BEGIN FOR i IN 1 .. 50 LOOP
		INSERT INTO t SELECT FROM generate_series(1, 50);
		COMMIT;
		PERFORM pg_sleep(0.002);
	END LOOP; END $$};

# Returns a session for each way of loading the library.
sub connect_loaded
{
	my ($method) = @_;
	my @sessions;

	for my $how (sort keys %load)
	{
		my ($parameters, $statement) = @{ $load{$how} };
		my $session = connect_for($node, $method, %{$parameters});

		$session->query($statement);
		renew_schema(
			$session, "CREATE SEQUENCE ids; CREATE TABLE t (id $method->{unchecked} PRIMARY KEY DEFAULT nextval('ids'));
			CREATE SEQUENCE s START $method->{start}") unless @sessions;
		warm($session, 's', $method);
		ok(was_routed($session, 's'), "$method->{title}, $how: the method draws");
		push @sessions, $session;
	}
	return @sessions;
}

sub test_give_back
{
	my ($method, $stock, $leaver, $holder) = @_;

	warm($leaver, 's', $method);
	my $stock_value = draw($stock, 's');
	$leaver->quit;
	is( draw($stock, 's'),
		$stock_value + $method->{step},
		"$method->{title}: nothing is given back from under a stock nextval");

	warm($holder, 's', $method);
	my $position = $stock->query(q{SELECT setval('s', last_value) FROM s});
	$holder->query('DISCARD SEQUENCES');
	is( draw($stock, 's'),
		$position + $method->{step},
		"$method->{title}: nor from under a stock setval to the same position");
	return;
}

sub test_moves
{
	my ($method, $stock, $holder, $setter) = @_;
	my ($name, @goals) = ($method->{title}, map { $method->value($_ * 1_000_000) } 1 .. 3);

	warm($holder, 's', $method);
	$setter->query("SELECT setval('s', $goals[0])");
	is(draw($holder, 's'), $goals[0] + $method->{step},
		"$name: a routed setval takes effect at once");

	warm($holder, 's', $method);
	$stock->query("ALTER SEQUENCE s RESTART $goals[1]");
	is(draw($holder, 's'), $goals[1], "$name: so does a stock RESTART");

	warm($holder, 's', $method);
	$stock->query("SELECT setval('s', $goals[2])");
	$holder->script(q{SET seqlocal.max_age = '50ms'},
		'SELECT pg_sleep(0.06)') unless $method->{statement_order};
	is( draw($holder, 's'),
		$goals[2] + $method->{step},
		"$name: and a stock setval, "
		  . ($method->{statement_order} ? 'at once' : 'after max_age'));
	$holder->query('RESET seqlocal.max_age');
	return;
}

my (%committed, @open);

for my $method (variants())
{
	my $stock = connect_to($node, search_path => $method->{schema});
	my @loaded = connect_loaded($method);
	my ($holder, $setter, $leaver) = @loaded;

	# A stock draw would fail a transaction that holds the series, so it comes later.
	for my $writers ($method->{transactional} ? (\@loaded, [$stock]) : [ $stock, @loaded ])
	{
		$_->start($INSERTS) for @{$writers};
		is(join(q{}, map { $_->result->{message} // () } @{$writers}),
			q{}, "$method->{title}: " . @{$writers} . ' of five connections insert at once');
	}
	is($stock->query('SELECT count(*) FROM t'),
		12_500, "$method->{title}: 2,500 rows each");
	is(has_library($stock), 0, "$method->{title}: one without the library");

	test_give_back($method, $stock, $leaver, $holder);
	test_moves($method, $stock, $holder, $setter);

	# The server must not take the library's stamp for a count of values logged
	# ahead.
	warm($holder, 's', $method);
	$committed{ $method->{title} } = draw($stock, 's', 100);
	$_->quit for grep { $_ != $holder && $_ != $leaver } $stock, @loaded;
	push @open, $holder;
}

crash_by_shutdown($node);

for my $method (variants())
{
	my $stock = connect_to($node, search_path => $method->{schema});
	my $value = draw($stock, 's');

	cmp_ok($value, '>', $committed{ $method->{title} },
		"$method->{title}: stock draws after the method's survive a crash");

	$stock->query(q{LOAD 'seqlocal'});
	is($stock->query(q{SELECT currval('s'), lastval()}),
		"$value|$value", "$method->{title}: currval and lastval survive LOAD");
	$stock->quit;
}

done_testing();
