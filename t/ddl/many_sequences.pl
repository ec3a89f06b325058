# A schema may have more sequences than the server's lock table has room for.

use strict;
use warnings;

use Test::More;

use SeqlocalDraws qw(connect_to draw);
use SeqlocalTest qw(method_settings methods start_node);

my $MANY = 15_000;
my $CACHING = 3000;

# The default size of the lock table differs between versions.
my $node = start_node('main',
	conf => method_settings() . "autovacuum = off\nmax_locks_per_transaction = 64");
my $session = connect_to($node);

sub create_sequences
{
	my ($schema, $count, $options) = @_;

	$session->script(
		"CREATE SCHEMA $schema",
		qq{DO \$\$BEGIN FOR i IN 1..$count LOOP
		     EXECUTE format('CREATE SEQUENCE $schema.s%s $options', i);
		     IF i % 100 = 0 THEN COMMIT; END IF;
		   END LOOP; END\$\$});
	return;
}

sub can_lock_all
{
	my ($schema) = @_;

	return $session->attempt(
		qq{SELECT count(pg_sequence_last_value(oid)) FROM pg_class
		   WHERE relnamespace = '$schema'::regnamespace})->{state} ne '53200';
}

sub labels
{
	return $session->query(
		q{SELECT label, count(*) FROM pg_seclabel WHERE label <> 'builtin' GROUP BY 1});
}

sub check_refusal
{
	my ($schema, $method) = @_;
	my $before = labels();

	# Had the switch begun to take locks, it would wait for this one.
	$session->query("BEGIN; SELECT nextval('$schema.s1')");

	my (undef, undef, $error) = $node->psql(
		'postgres', qq{
		SET lock_timeout = '5s';
		SELECT seqlocal.set_schema_access_method('$schema', '$method')});

	$session->query('COMMIT');
	like(
		$error,
		qr/ERROR: (?!.*out of shared memory).*HINT: [^\n]*max_locks_per_transaction/s,
		"$method: the switch of $schema fails at once, and names the setting");
	is(labels(), $before, "$method: and changes nothing");
	return;
}

create_sequences('caching', $CACHING, 'CACHE 2');
create_sequences('many', $MANY, q{});
ok(!can_lock_all('many'), "$MANY sequences cannot all be locked");

my $value = draw($session, "many.s$MANY");

for my $method (methods())
{
	# New storage needs each sequence's lock.
	if ($method->{new_storage})
	{
		check_refusal('many', $method);
		next;
	}

	my $result = $session->attempt(
		"SELECT count(*) FROM seqlocal.set_schema_access_method('many', '$method')");

	is($result->{message} // $result->{rows}[0][0],
		$MANY, "$method: they can all be switched");
	is(labels(), "$method|$MANY", "$method: and are");
	cmp_ok(draw($session, "many.s$MANY"), '>', $value, "$method: and carry on");
	$value = $session->query('SELECT lastval()');
}

is($session->attempt('DROP EXTENSION seqlocal')->{message},
	undef, 'the extension can be dropped');
is(labels(), q{}, 'and leaves no label');
cmp_ok(draw($session, "many.s$MANY"), '>', $value, 'and the sequences carry on');

# With a CACHE above 1, a switch to any method needs new storage.
$node->append_conf('postgresql.conf',
	"max_locks_per_transaction = 10\nmax_connections = 10");
$node->restart;
$session = connect_to($node);
$session->query('CREATE EXTENSION seqlocal');
ok(!can_lock_all('caching'), "a small lock table has no room for $CACHING");

check_refusal('caching', $_) for methods();

done_testing();
