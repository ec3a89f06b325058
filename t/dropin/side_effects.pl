# Opening a sequence has side effects.  A temporary one makes the transaction
# impossible to prepare, and any one may have to wait for a catalog.  A draw that
# opens nothing must still have the first effect, and giving a tail back must add
# neither.

use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use SeqlocalDraws qw(connect_to draw warm);
use SeqlocalTest qw(method_settings methods start_node);
use StockServer qw(start_stock_node);
use UnplannedCalls qw(install_unplanned unplanned);

my $PREPARED = "max_prepared_transactions = 1\n";
my $node = start_node('main', conf => method_settings() . $PREPARED);
my $stock = start_stock_node('stock');

$stock->append_conf('postgresql.conf', $PREPARED);
$stock->restart;
install_unplanned($_) for $node, $stock;

# Each is SQL, or else what the extension is given and what a stock server is.
my @USE_TEMPORARY = (
	q{SELECT nextval('fleeting')},
	q{SELECT nextval('fleeting') FROM generate_series(1, 5000)},
	q{SELECT currval('fleeting')},
	'SELECT lastval()',
	q{SELECT setval('fleeting', 5)},
	q{SAVEPOINT a; SELECT nextval('fleeting'); ROLLBACK TO a},
	q{DO $$DECLARE v bigint := nextval('fleeting'); BEGIN END$$},
	q{EXECUTE echo(nextval('fleeting'))},
	q{COPY borrower (n) FROM PROGRAM 'seq 3'},
	unplanned('a CHECK', nextval => 'fleeting'),
	[
		'ALTER SEQUENCE fleeting SET ACCESS METHOD builtin',
		'ALTER SEQUENCE fleeting CACHE 1'
	],
	map { [ "SELECT seqlocal.$_('fleeting', 5)", q{SELECT nextval('fleeting')} ] }
	  qw(reserve advance));

my @LEAVE_TEMPORARY = (
	'SELECT 1',
	q{INSERT INTO owner OVERRIDING SYSTEM VALUE VALUES (nextval('lasting'))},
	q{SELECT currval('lasting')},
	q{SELECT setval('lasting', 5)},
	'TRUNCATE owner RESTART IDENTITY',
	'DISCARD SEQUENCES',
	'ALTER SEQUENCE lasting RESTART',
	'ALTER TABLE owner ADD added bigserial',
	'DROP TABLE owner',
	unplanned('a CHECK', nextval => 'lasting'),
	[
		q{INSERT INTO owner OVERRIDING SYSTEM VALUE
		  SELECT generate_series(first_value, last_value) FROM seqlocal.reserve('lasting', 5)},
		q{SELECT nextval('lasting')}
	],
	[
		'ALTER SEQUENCE lasting SET ACCESS METHOD builtin',
		'ALTER SEQUENCE lasting CACHE 1'
	],
	[ 'SELECT seqlocal.status()', 'SELECT 1' ],
	[ 'DROP EXTENSION seqlocal', 'SELECT 1' ]);

sub session_with_temporary
{
	my ($server, $method) = @_;
	my $session = connect_to(
		$server,
		temp_buffers => 100,
		'seqlocal.default_access_method' => "$method");

	$session->query(
		q{DROP TABLE IF EXISTS owner, borrower;
		  CREATE TABLE owner (id bigint GENERATED ALWAYS AS IDENTITY
		                        (SEQUENCE NAME lasting), n int);
		  CREATE TEMP SEQUENCE fleeting;
		  CREATE TEMP TABLE filler WITH (fillfactor = 10) AS
		    SELECT repeat('x', 800) FROM generate_series(1, 800);
		  CREATE TABLE borrower (id numeric DEFAULT nextval('fleeting'), n int);
		  PREPARE echo (bigint) AS SELECT $1});
	return $session;
}

# A prepared transaction that holds a lock on a temporary sequence would keep
# the session from ever exiting.
sub try_to_prepare
{
	my ($session, $sql) = @_;

	$session->query("BEGIN; $sql");

	my $state = $session->attempt(q{PREPARE TRANSACTION 'p'})->{state};

	return "refused with $state" if $state;

	my $locks = $session->query(
		q{SELECT count(*) FROM pg_locks
		  WHERE pid IS NULL AND relation = 'fleeting'::regclass});

	$session->query(q{ROLLBACK PREPARED 'p'});
	return $locks ? 'accepted with a lock on the sequence' : 'accepted';
}

# Among the methods, undef stands for the stock server.
sub check_preparing
{
	my ($expected, $methods, @actions) = @_;

	for my $method (@{$methods})
	{
		my $session =
		  session_with_temporary($method ? $node : $stock, $method // q{});

		for my $action (@actions)
		{
			my $sql = ref $action ? $action->[ $method ? 0 : 1 ] : $action;

			$session->query('BEGIN');
			$method ? warm($session, $_, $method) : draw($session, $_)
			  for qw(lasting fleeting);
			$session->query($method && $method->{checks_rows} ? 'ROLLBACK' : 'COMMIT');

			# With its page out of memory, the sequence has to be opened anew.
			$session->query('SELECT count(*) FROM filler');
			is(try_to_prepare($session, $sql),
				$expected, ($method // 'stock') . ": $expected after $sql");
		}
		$session->quit;
	}
	return;
}

check_preparing('refused with 0A000', [ undef, methods() ], @USE_TEMPORARY);
check_preparing('accepted', [ undef, methods() ], @LEAVE_TEMPORARY);

# The other methods refuse these commands.
check_preparing('accepted', [ undef, grep { !$_->{logged_only} } methods() ],
	'ALTER TABLE owner SET UNLOGGED');
check_preparing('accepted', [ undef, grep { !$_->{transactional} } methods() ],
	q{COPY owner (n) FROM PROGRAM 'seq 3' WHERE n > 1});

# The switch of a schema does not open a sequence that it leaves alone.
check_preparing($_->{promises_more} ? 'accepted' : 'refused with 0A000',
	[$_], q{SELECT seqlocal.set_schema_access_method(pg_my_temp_schema(), 'builtin')})
  for methods();

my $locker = connect_to($node);

# Each makes other backends forget what they know of the sequence.
my %INVALIDATIONS = (
	'no change' => 'SELECT 1',
	'a GRANT' => 'GRANT SELECT ON s TO PUBLIC',
	'a flush of every relation' =>
	  'CREATE PUBLICATION p FOR ALL TABLES; DROP PUBLICATION p');

my %LOCKS = (
	pg_class => 'LOCK pg_class',
	'every other catalog' => 'LOCK '
	  . $locker->query(
		q{SELECT string_agg(relname, ', ') FROM pg_class
		  WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind = 'r'
		    AND relname <> 'pg_class'}),
	'an index of pg_class' => 'REINDEX INDEX pg_class_oid_index',
	'the sequence' => 'ALTER SEQUENCE s RENAME TO locked');

sub exits_despite
{
	my ($method, $invalidation, $lock, $notices) = @_;
	my $leaver = connect_to($node);

	$locker->query("DROP SEQUENCE IF EXISTS s; CREATE SEQUENCE s USING $method");

	my $drawn = warm($leaver, 's', $method);

	$locker->query($invalidation);
	$leaver->query('SELECT 1') if $notices;
	$locker->query("BEGIN; $lock");

	# Only a failure takes this long.
	local $PostgreSQL::Test::Utils::timeout_default = 20;
	my $exited = eval { $leaver->quit; 1 };

	$locker->query('ROLLBACK');
	return $exited && draw($locker, 's') > $drawn;
}

for my $method (methods())
{
	for my $change (sort keys %INVALIDATIONS)
	{
		for my $locked (sort keys %LOCKS)
		{
			my @arguments = ($method, $INVALIDATIONS{$change}, $LOCKS{$locked});

			ok(exits_despite(@arguments, 0) && exits_despite(@arguments, 1),
				"$method: after $change, a session exits while $locked is locked");
		}
	}
}

done_testing();
