# A tool that locks many sequences never gets an application's transaction
# aborted as a deadlock, and takes no lock for a role that it will refuse.

use strict;
use warnings;

use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main');

# The application checks for a deadlock long before the tool would.
my $admin = connect_to($node, deadlock_timeout => '1min');
my $observer = connect_to($node);
my ($alice, $bob) =
  map { connect_to($node, deadlock_timeout => '1ms', search_path => 'app') } 1, 2;

my $SWITCH = q{SELECT count(*) FROM seqlocal.set_schema_access_method('app', 'ordered')};
my $CATCH_UP = q{SELECT count(*) FROM seqlocal.catch_up('app')};

# Takes the options of sequences x and y, which lie behind their columns.
sub renew
{
	my ($x, $y) = @_;

	$admin->query(
		"DROP SCHEMA IF EXISTS app CASCADE; CREATE SCHEMA app;
		 CREATE EXTENSION IF NOT EXISTS seqlocal;
		 CREATE SEQUENCE app.x $x; CREATE SEQUENCE app.y $y;
		 CREATE TABLE app.t (a bigint DEFAULT nextval('app.x'),
		                     b bigint DEFAULT nextval('app.y'));
		 INSERT INTO app.t VALUES (1e9, 1e9)");
	return;
}

# The application does one thing, the tool starts and has to wait for it, and
# the application does another.  Both orders are tried.
sub check_gives_way
{
	my ($name, $tool, $options, @steps) = @_;

	for my $order ([@steps], [ reverse @steps ])
	{
		renew(@{$options});
		$alice->query("BEGIN; $order->[0]");
		$admin->start($tool);
		$admin->wait_until_blocked($observer);
		is($alice->attempt($order->[1])->{message}, undef, "$name: $order->[1] works");
		$alice->query('COMMIT');
		is($admin->result->{message}, undef, "$name: and so does the tool");
	}
	return;
}

my @CACHED = ('CACHE 20') x 2;
my @DRAWS = map { "SELECT nextval('$_')" } qw(x y);
my @RESTARTS = map { "ALTER SEQUENCE $_ RESTART" } qw(x y);

check_gives_way('switch', $SWITCH, \@CACHED, @DRAWS);
check_gives_way('catch_up', $CATCH_UP, \@CACHED, @DRAWS);
check_gives_way('switch without a CACHE', $SWITCH, [ q{}, q{} ], @RESTARTS);
check_gives_way('switch with one CACHE', $SWITCH, [ 'CACHE 20', q{} ], $DRAWS[0], $RESTARTS[1]);
check_gives_way('DROP EXTENSION', 'DROP EXTENSION seqlocal',
	[ 'USING ordered', 'USING seqlocal' ], @RESTARTS);
check_gives_way('a label', q{SECURITY LABEL FOR seqlocal ON SEQUENCE app.x IS 'ordered'},
	[ q{}, q{} ], $DRAWS[0], $RESTARTS[0]);

# The switch learns only after its wait that y needs the stronger lock.
renew(q{}, q{});
$alice->query('BEGIN; ALTER SEQUENCE y CACHE 20');
$admin->start("BEGIN; $SWITCH");
$admin->wait_until_blocked($observer);
$alice->query('COMMIT');
is($admin->result->{message}, undef, 'a switch copes with a CACHE that is set meanwhile');
is($bob->attempt(q{SET LOCAL lock_timeout = 1; SELECT nextval('y')})->{state},
	'55P03', 'and keeps draws out');
$admin->query('COMMIT');

# A tool asks for a weaker lock on what it has locked.  If it gave way to DDL that
# is queued behind it, two tools would give way to each other until both gave up.
for my $case (
	[ $SWITCH, 'ALTER SEQUENCE x RESTART' ],
	[ q{SELECT count(*) FROM seqlocal.widen('app.late')}, 'LOCK TABLE narrow' ])
{
	my ($tool, $ddl) = @{$case};

	renew('CACHE 20', q{});
	$alice->query(
		q{CREATE TABLE narrow (id int); CREATE SEQUENCE late AS int;
		  ALTER TABLE narrow ALTER id SET DEFAULT nextval('late')});
	$alice->query(q{BEGIN; SELECT nextval('x'); TABLE narrow});
	$admin->start("SET LOCAL lock_timeout = '30s'; $tool");
	$admin->wait_until_blocked($observer);
	$bob->start("BEGIN; $ddl");
	$bob->wait_until_blocked($observer);
	$alice->query('COMMIT');
	is($admin->result->{message}, undef, "a tool keeps its place before $ddl");
	is($bob->result->{message}, undef, 'which runs next');
	$bob->query('COMMIT');
}

# Two writers use the sequences in opposite orders.  Without a pause between their
# transactions, both sequences would never be free at once.
for my $tool ($SWITCH, $CATCH_UP)
{
	renew(@CACHED);
	$admin->query('CREATE SEQUENCE stop; SET deadlock_timeout = 10000');
	for my $writer ([ $alice, qw(x y) ], [ $bob, qw(y x) ])
	{
		my ($session, @order) = @{$writer};
		my $draws = join q{}, map { "PERFORM nextval('$_'), pg_sleep(0.001);" } @order;

		$session->start(
			"DO \$\$BEGIN WHILE NOT (SELECT is_called FROM public.stop) LOOP
			   $draws COMMIT; PERFORM pg_sleep(random() * 0.005);
			 END LOOP; END\$\$");
	}
	$node->poll_query_until('postgres', 'SELECT last_value > 40 FROM app.x');
	is($admin->query($tool), 2, "under load: $tool");
	$admin->query(q{SELECT setval('stop', 1)});
	is($_->result->{message}, undef, 'and a writer meets no error') for $alice, $bob;
	$admin->query('DROP SEQUENCE stop');
}

# The extension's script locks the sequences whose tables of counters it ties.
for my $order ([qw(x y)], [qw(y x)])
{
	my @renames = map { "ALTER SEQUENCE $_ RENAME TO ${_}2" } @{$order};

	renew(q{}, q{});
	$admin->query(
		join q{;}, 'DROP EXTENSION seqlocal',
		map { qq{CREATE TABLE app.${_}_sl_counters (scoped bool, scope text COLLATE "C", last_value int8, origin int8)} } qw(x y));
	$alice->query("BEGIN; $renames[0]");
	$admin->start('CREATE EXTENSION seqlocal');
	$admin->wait_until_blocked($observer);
	is($alice->attempt("$renames[1]; ROLLBACK")->{message}, undef, "CREATE EXTENSION: $renames[1] works");
	is($admin->result->{message}, undef, 'and so does the command');
}

# An open DROP EXTENSION has the lock that a switch takes on its method.
renew(q{}, q{});
$admin->query('CREATE ROLE visitor; GRANT USAGE ON SCHEMA app TO visitor');
$admin->query(
	'BEGIN; DROP SEQUENCE app.x, app.y CASCADE; DROP EXTENSION seqlocal');
for my $sql ($SWITCH, 'ALTER SEQUENCE app.x SET ACCESS METHOD ordered')
{
	is($bob->attempt("SET LOCAL ROLE visitor; SET LOCAL lock_timeout = 1; $sql")->{state},
		'42501', "refused before any lock: $sql");
}
$admin->query('ROLLBACK');

done_testing();
