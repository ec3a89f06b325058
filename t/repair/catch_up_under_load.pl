# While inserts run, catch_up causes no duplicate and health no false alarm.

use strict;
use warnings;

use HealthReport qw(new_schema problems);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(builtin_method methods method_settings start_node);
use Test::More;

my $ROUNDS = 25;

my $node = start_node('main', conf => method_settings());
my $session = connect_to($node);

# catch_up waits for no writer that holds a series.  It passes over the sequence
# with a warning, and has to be called again.
sub catch_up
{
	my ($schema, $method) = @_;

	for (1 .. ($method->{transactional} ? 1000 : 1))
	{
		my $result = $session->attempt("SELECT seqlocal.catch_up('$schema')");

		die "$result->{message}\n" if $result->{state};
		last unless grep { /passing over sequence $schema\.one\b/ } @{ $result->{notices} };
	}
	return;
}

for my $variant ((map { [ builtin_method(), $_ ] } 1, 100), map { [ $_, 1 ] } methods())
{
	my ($method, $cache) = @{$variant};
	my $name = "$method, CACHE $cache";
	my $schema = new_schema(
		$session, "
		SET LOCAL seqlocal.default_access_method = $method;
		CREATE SEQUENCE one CACHE $cache; CREATE SEQUENCE two CACHE $cache;
		CREATE TABLE a (id $method->{unchecked} PRIMARY KEY DEFAULT nextval('one'));
		CREATE TABLE b (id $method->{unchecked} PRIMARY KEY DEFAULT nextval('two'));
		CREATE TABLE imported (id $method->{unchecked} DEFAULT nextval('one'));
		CREATE SEQUENCE stop USING builtin; CREATE TABLE stopper (id int DEFAULT nextval('stop'))");
	my @writers = map { connect_to($node, search_path => $schema) } 1, 2;

	# The writers lock the sequences in opposite orders.  With a CACHE, catch_up
	# needs both locks at once and might never get them, so there the writers
	# agree on the order that is opposite to its own.  They also agree if each
	# holds a series until it commits, or they would deadlock.
	my $agree = $cache > 1 || $method->{transactional};

	for my $order ([ 0, $agree ? qw(b a) : qw(a b) ], [ 1, qw(b a) ])
	{
		my ($writer, @tables) = @{$order};
		my $inserts = join q{},
		  map { "INSERT INTO $_ SELECT FROM generate_series(1, 1 + i % 40);" } @tables;

		$writers[$writer]->start(
			"DO \$\$ DECLARE i int := 0; BEGIN
			     WHILE NOT (SELECT is_called FROM stop) LOOP
			         $inserts COMMIT; i := i + 1; PERFORM pg_sleep(0.0005);
			     END LOOP;
			 END \$\$");
	}
	$node->poll_query_until('postgres', "SELECT count(*) > 0 FROM $schema.a")
	  or die('the writers do not start');

	my ($alarms, $short) = (q{}, 0);
	for (1 .. $ROUNDS)
	{
		local $HealthReport::WHERE = q{problem <> 'unbound'};
		$alarms .= problems($session);

		# Far ahead for any method, and on the sequence's own steps
		my $id = $session->query(
			q{INSERT INTO imported SELECT nextval('one') + 2 ^ 40::numeric RETURNING id});
		catch_up($schema, $method);
		$short++ if $session->query("SELECT nextval('one') <= $id") eq 't';
	}
	$session->query(q{SELECT setval('stop', 1)});

	is($_->result->{message}, undef, "$name: a writer meets no error") for @writers;
	is($alarms, q{}, "$name: no false alarm");
	is($short, 0, "$name: each import is passed");
	is($session->query('SELECT max(id) > (SELECT min(id) FROM imported) FROM a'),
		't', "$name: the writers ran meanwhile");
	$_->quit for @writers;
}

done_testing();
