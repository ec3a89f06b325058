# However the extension is dropped, it leaves ordinary sequences that carry on
# above all that they have issued.

use strict;
use warnings;

use IPC::Run;
use SeqlocalDraws qw(connect_to connect_for renew_schema draw warm was_routed
  has_library);
use SeqlocalTest qw(methods method_settings start_node);
use Test::More;

my $node = start_node('main', preload => q{}, conf => method_settings());

# The increments are spelled out for the database that never has the extension.
sub objects_for
{
	my ($method) = @_;
	my $options = "START $method->{start} INCREMENT $method->{step}";

	return "
		CREATE SEQUENCE s $options;
		CREATE TABLE t (a $method->{serial} PRIMARY KEY,
			b $method->{integer} GENERATED ALWAYS AS IDENTITY ($options) UNIQUE);
		ALTER SEQUENCE t_a_seq $options RESTART;
		CREATE VIEW v AS SELECT nextval('s'), currval('s'), lastval();
		CREATE FUNCTION f() RETURNS bigint RETURN nextval('s')";
}

my $INSERT = 'INSERT INTO t SELECT FROM generate_series(1, 1000)';

# Comments and psql commands differ from one dump to the next.  Tables of counters
# are meant to stay, and are tested apart.
sub schema_of
{
	my ($database) = @_;

	IPC::Run::run(
		[
			qw(pg_dump --schema-only --exclude-schema=seqlocal),
			(map { "--exclude-table=$_->{schema}.*_sl_counters" } methods('counter_table')),
			$node->connstr($database)
		],
		'>',
		\my $dump) or BAIL_OUT('pg_dump failed');
	return $dump =~ s/^(?:--|\\).*\n//mgr;
}

$node->safe_psql('postgres', 'CREATE DATABASE never; CREATE ROLE admin SUPERUSER');
for my $method (methods())
{
	renew_schema(
		connect_to($node, database => 'never', search_path => $method->{schema}),
		objects_for($method));
}
my $stock_schema = schema_of('never');

my %drop = (
	directly => 'DROP EXTENSION seqlocal',
	with_its_schema => 'DROP SCHEMA seqlocal CASCADE',
	with_its_owner => 'DROP OWNED BY admin',
	in_a_function => q{DO 'BEGIN DROP EXTENSION seqlocal CASCADE; END'});

sub connect_loaded
{
	my ($method, $database) = @_;

	return connect_for(
		$node, $method,
		database => $database,
		session_preload_libraries => 'seqlocal');
}

# Leaves an idle session and one in a transaction, both warm.
sub start_drawing
{
	my ($method, $database) = @_;
	my ($idle, $busy) = map { connect_loaded($method, $database) } 1, 2;

	renew_schema($idle, objects_for($method));
	$_->query($INSERT) for $idle, $busy;
	warm($idle, 's', $method);
	$busy->query('BEGIN');

	my $highest = warm($busy, 's', $method);

	return { method => $method, idle => $idle, busy => $busy, highest => $highest };
}

sub carries_on
{
	my ($name, $highest, @sessions) = @_;

	for my $session (@sessions)
	{
		my $value = draw($session, 's');

		cmp_ok($value, '>', $highest, "$name: a backend carries on");
		$highest = $value;
		$session->query($INSERT);
		ok(!was_routed($session, 't_a_seq'), "$name: with the server's nextval");
	}
	like($sessions[0]->query('TABLE v'),
		qr/\A(\d+)\|\1\|\1\z/, "$name: a stored view works");
	return;
}

for my $how (sort keys %drop)
{
	$node->safe_psql('postgres', "CREATE DATABASE $how");
	$node->safe_psql($how, 'SET ROLE admin; CREATE EXTENSION seqlocal');

	my %drawing = map { $_ => start_drawing($_, $how) } methods();
	my $dropper = connect_to($node, database => $how);

	is(has_library($dropper), 0, "$how: the backend has not loaded the library");
	$dropper->start($drop{$how});
	for my $state (values %drawing)
	{
		# A transactional method's further draw is tested at the end of this file.
		$state->{highest} = draw($state->{busy}, 's', 1000)
		  unless $state->{method}{transactional};
		$state->{busy}->query('COMMIT');
	}
	is($dropper->result->{message}, undef, "$how: the extension is dropped");

	is(schema_of($how), $stock_schema, "$how: no trace is left in the schema");
	for my $method (methods())
	{
		my ($highest, @sessions) = @{ $drawing{$method} }{qw(highest idle busy)};

		$dropper->query("SET search_path = $method->{schema}");
		is($dropper->query(q{SELECT to_regclass('s_sl_counters')}),
			's_sl_counters', "$method, $how: the table of counters stays")
		  if $method->{counter_table};
		carries_on("$method, $how", $highest, @sessions, $dropper);
		$_->quit for @sessions;
	}
	$dropper->quit;
}

my $METHODS = 'SELECT DISTINCT access_method FROM seqlocal.sequences
	WHERE pg_table_is_visible(sequence)';
my (%session, %value);

for my $method (methods())
{
	$session{$method} = connect_loaded($method, 'postgres');
	renew_schema($session{$method}, objects_for($method));
	$value{$method} = warm($session{$method}, 's', $method);
}

sub still_has
{
	my ($sql, $expected, $name) = @_;

	is($session{$_}->query($sql), $expected->($_), "$_: $name") for methods();
	return;
}

my @currval =
  (q{SELECT currval('s'), lastval()}, sub { join q{|}, ($value{ $_[0] }) x 2 });

$node->safe_psql('postgres', 'BEGIN; DROP EXTENSION seqlocal; ROLLBACK');
still_has($METHODS, sub { shift->{name} }, 'a drop that rolls back keeps it');
still_has(@currval, 'and currval and lastval');

$node->safe_psql('postgres', 'DROP EXTENSION seqlocal');
still_has(@currval, 'currval and lastval outlast a drop that commits');

$node->safe_psql('postgres', 'CREATE EXTENSION seqlocal');
still_has($METHODS, sub { 'builtin' },
	'creating the extension again does not bring it back');
$_->quit for values %session;

# The values of an open transaction are not on the page, where the server's nextval
# goes on.
for my $method (methods('transactional'))
{
	my $session = connect_loaded($method, 'postgres');

	renew_schema($session, objects_for($method), 'BEGIN');

	my $first = draw($session, 's');

	$node->safe_psql('postgres', 'DROP EXTENSION seqlocal; CREATE EXTENSION seqlocal');

	my $result = $session->attempt(q{SELECT nextval('s'); COMMIT});
	my $repeats = grep { $_->[0] <= $first } @{ $result->{rows} };

	ok(!$repeats || $result->{state}, "$method: no repeat commits across a drop");
	$session->quit;
}

done_testing();
