# Counters follow their sequence, the tools understand them, and bad input or a
# missing privilege takes no number.

use strict;
use warnings;

use HealthReport qw(new_schema cured healthy);
use List::Util qw(pairs);
use Numbered qw(numbered_tables add_receipt add_invoice receipts invoices);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main');
my $session = connect_to($node);
my $BOTH = add_receipt() . q{;} . add_invoice(1);
my $RECEIPTS = 'receipts_number_seq';

$session->query('CREATE ROLE app LOGIN; CREATE ROLE heir; CREATE SCHEMA elsewhere');

sub two_of_each
{
	return new_schema($session, numbered_tables() . "$BOTH; $BOTH");
}

sub to_both
{
	my ($sql) = @_;

	return join q{;}, map { $sql =~ s/%s/$_/gr } $RECEIPTS, 'invoice_no';
}

# name => [the next receipt and invoice, statements]
for my $case (
	pairs
	'RENAME' => [ '3 3', to_both('ALTER SEQUENCE %s RENAME TO "%s\'s new name"') ],
	'a long name' => [ '3 3', to_both('ALTER SEQUENCE %s RENAME TO %s' . 'x' x 44) ],
	'SET SCHEMA' => [
		'3 3', 'ALTER SEQUENCE invoice_no SET SCHEMA elsewhere;
		ALTER TABLE receipts SET SCHEMA public'
	],
	'OWNER TO' =>
	  [ '3 3', 'ALTER SEQUENCE invoice_no OWNER TO heir; ALTER TABLE receipts OWNER TO heir' ],
	'RENAME between draws' => [ '5 5', "$BOTH; " . to_both('ALTER SEQUENCE %s RENAME TO %s2') . ";$BOTH" ],
	'setval' => [ '11 3', "SELECT setval('$RECEIPTS', 10)" ],
	'setval, rolled back' => [ '10 3', "BEGIN; $BOTH; SELECT setval('$RECEIPTS', 10, false); ROLLBACK" ],
	'setval between draws' => [ '12 5', "$BOTH; SELECT setval('$RECEIPTS', 10); $BOTH" ],
	'setval after an ALTER that is rolled back' => [
		'4 4', "BEGIN; $BOTH; SAVEPOINT a; ALTER SEQUENCE $RECEIPTS MAXVALUE 99;
		SELECT setval('$RECEIPTS', 10); ROLLBACK TO a; COMMIT"
	],
	'a counter that its owner has changed' =>
	  [ '4 4', $BOTH, "UPDATE ${RECEIPTS}_sl_counters SET last_value = 99" ],
	'another method, when the table is unusable' => [
		'3 3', "ALTER TABLE ${RECEIPTS}_sl_counters ADD x int",
		"ALTER SEQUENCE $RECEIPTS SET ACCESS METHOD builtin"
	],
	'setval to the start' => [ '1 3', "DELETE FROM receipts; SELECT setval('$RECEIPTS', 1, false)" ],
	'advance' => [ '11 3', "SELECT seqlocal.advance('$RECEIPTS', 10), seqlocal.advance('$RECEIPTS', 5)" ],
	'RESTART' => [ '1 1', 'TRUNCATE receipts, invoices', to_both('ALTER SEQUENCE %s RESTART') ],
	'RESTART, rolled back' => [ '3 3', 'BEGIN;' . to_both('ALTER SEQUENCE %s RESTART') . "; $BOTH; ROLLBACK" ],
	'TRUNCATE' => [
		'2 2', 'ALTER SEQUENCE invoice_no OWNED BY invoices.number',
		"$BOTH; TRUNCATE receipts, invoices RESTART IDENTITY; $BOTH"
	],
	'TRUNCATE alone' => [ '3 3', 'TRUNCATE receipts, invoices' ],
	'another method and back' => [
		'4 3', "BEGIN; $BOTH; ROLLBACK", to_both('ALTER SEQUENCE %s SET ACCESS METHOD ordered'),
		add_receipt(), to_both('ALTER SEQUENCE %s SET ACCESS METHOD gapless')
	],
	'another method after a draw' =>
	  [ '4 4', "$BOTH; ALTER SEQUENCE $RECEIPTS SET ACCESS METHOD builtin" ],
	'widen' => [ '3 3', q{SELECT seqlocal.widen('invoice_no')} ])
{
	my ($next, @statements) = @{ $case->value };

	two_of_each();
	$session->script(@statements);
	my $result = $session->attempt($BOTH);
	is(join(q{ }, (map { @{$_} } @{ $result->{rows} }), @{ $result->{notices} }, $result->{message} || ()),
		$next, $case->key);
	$session->query('DROP TABLE IF EXISTS public.receipts');
}
is($session->query('SELECT pg_typeof(number) FROM invoices LIMIT 1'),
	'bigint', 'widen follows the trigger');

my $schema = two_of_each();
is($session->attempt('DROP SEQUENCE invoice_no')->{state}, '2BP01', 'a trigger needs its sequence');
is( $session->script(
		"$BOTH; DROP SEQUENCE invoice_no CASCADE; DROP TABLE receipts",
		"SELECT relname FROM pg_class WHERE relnamespace = '$schema'::regnamespace AND relkind = 'r'"),
	"3\n3\ninvoices",
	'the counters go with their sequence');

$schema = two_of_each();
$session->query('CREATE SEQUENCE plain USING ordered; CREATE TABLE t (n int, a text)');

# A restore may make such a trigger, which then fails when it fires.
sub with_trigger
{
	my ($when, $arguments) = @_;

	return "SET LOCAL check_function_bodies = off;
	        CREATE TRIGGER x $when EXECUTE FUNCTION seqlocal.number_rows($arguments);
	        INSERT INTO t VALUES (NULL, 'a'); UPDATE t SET a = a";
}

my $EACH_ROW = 'BEFORE INSERT ON t FOR EACH ROW';
for my $case (
	pairs
	q{SELECT seqlocal.next_in('invoice_no', NULL)} => '22004',
	q{SELECT seqlocal.advance('invoice_no', 9, NULL)} => '22004',
	add_invoice('NULL') => '22004',
	q{SELECT seqlocal.next_in('invoice_no', repeat('x', 1001))} => '54000',
	q{SELECT seqlocal.next_in('plain', 'x')} => '42809',
	q{SELECT seqlocal.next_in('t', 'x')} => '42809',
	q{SELECT seqlocal.advance('plain', 9, 'x')} => '42809',
	(map { ("SELECT $_()" => '39P01') } qw(seqlocal.number_rows seqlocal_internal.issue_number seqlocal_internal.keep_number)),
	q{SELECT seqlocal.restart_scope('invoice_no', NULL)} => '22004',
	q{SELECT seqlocal.audit('plain')} => '42809',
	q{SET TRANSACTION READ ONLY; SELECT seqlocal.next_in('invoice_no', 'x')} => '25006',
	with_trigger('AFTER INSERT ON t FOR EACH ROW', q{invoice_no, n, a}) => '39P01',
	with_trigger('BEFORE INSERT ON t', q{invoice_no, n, a}) => '39P01',
	with_trigger($EACH_ROW, q{invoice_no}) => '22023',
	with_trigger($EACH_ROW, q{invoice_no, none, a}) => '42703',
	with_trigger($EACH_ROW, q{invoice_no, n, ctid}) => '42703',
	with_trigger($EACH_ROW, q{invoice_no, a, n}) => '42804',
	with_trigger($EACH_ROW, q{'a.b.c', n, a}) => '42P01',
	with_trigger($EACH_ROW, q{plain, n, a}) => '42809',
	(map { ("ALTER TABLE t ADD b $_ DEFAULT NULL;" . with_trigger($EACH_ROW, q{invoice_no, n, b}) => '0A000') }
		qw(interval float8 jsonb numeric[])),
	'CREATE SEQUENCE c CYCLE USING gapless' => '22023',
	'CREATE UNLOGGED SEQUENCE c USING gapless' => '22023',
	'ALTER SEQUENCE invoice_no CYCLE' => '22023',
	'ALTER SEQUENCE invoice_no SET UNLOGGED' => '22023',
	'ALTER TABLE receipts SET UNLOGGED' => '22023',
	'CREATE TABLE c_sl_counters (); CREATE SEQUENCE c USING gapless' => '42P07',
	"ALTER TABLE invoice_no_sl_counters ADD x int; $BOTH" => '55000',
	"ALTER TABLE invoice_no_sl_counters ALTER last_value SET NOT NULL; $BOTH" => '55000',
	"CREATE INDEX ON invoice_no_sl_counters (last_value); $BOTH" => '55000')
{
	is($session->attempt($case->key)->{state}, $case->value, $case->key =~ s/\s+/ /gr);
}

$session->query(
	"GRANT USAGE ON SCHEMA $schema TO app; GRANT ALL ON ALL TABLES IN SCHEMA $schema TO app");
my $app = connect_to($node, user => 'app', search_path => $schema);
is($app->attempt($_)->{state}, '42501', "without USAGE: $_")
  for add_invoice(1), q{SELECT seqlocal.next_in('invoice_no', 'x')};
is($app->query('SELECT count(*) FROM seqlocal.counters'), 0, 'and no counter shows');

$session->script("GRANT CREATE ON SCHEMA $schema TO app");
$app->query(q{BEGIN; CREATE TABLE mine (); ALTER TABLE mine ADD n int DEFAULT nextval('invoice_no')});
is($session->attempt('SET LOCAL lock_timeout = 10000; TABLE invoice_no')->{state},
	q{}, 'nor can it lock the sequence with ADD COLUMN');
$app->query('ROLLBACK');

# These two names have the same short form.
my ($theirs, $similar) = map { 'x' x 55 . $_ } qw(aa bB);
$session->query("CREATE SEQUENCE \"$theirs\" USING gapless");
is($app->attempt("CREATE SEQUENCE \"$similar\" USING gapless")->{state},
	'42P07', q{or take over another sequence's counters});

$session->query('GRANT USAGE ON invoice_no TO app');
is($app->attempt($_)->{state}, '42501', "with USAGE: $_")
  for q{SELECT seqlocal.advance('invoice_no', 9, 'x')}, 'TRUNCATE invoice_no_sl_counters',
  'UPDATE invoice_no_sl_counters SET last_value = 0', 'DELETE FROM invoice_no_sl_counters';
is( $app->script($BOTH, 'TABLE seqlocal.counters'),
	"3\n3\ninvoice_no|(1,2026)|3",
	'but it draws, and none of those errors took a number');

$session->query(
	"ALTER DEFAULT PRIVILEGES IN SCHEMA $schema GRANT ALL ON TABLES TO app;
	 CREATE SEQUENCE later USING gapless");
is($app->attempt('DELETE FROM later_sl_counters')->{state},
	'42501', 'default privileges do not open the counters');

is( $session->query(
		q{SELECT string_agg(privilege_type, ' ') FROM pg_class, aclexplode(relacl)
		  WHERE oid = 'later_sl_counters'::regclass AND grantee = 'app'::regrole}),
	'SELECT', 'they give just SELECT');

is( $session->query(
		q{CREATE TEMP SEQUENCE temporary USING gapless;
		  SELECT nextval('temporary'), seqlocal.next_in('temporary', 'x')}),
	'1|1', 'a temporary sequence');

$schema = two_of_each();
my ($reader, $rebuilder) = map { connect_to($node, search_path => $schema) } 1 .. 2;
$reader->query('BEGIN ISOLATION LEVEL SERIALIZABLE; TABLE seqlocal.counters');
is( $session->query(
		q{SELECT count(*) FROM pg_locks WHERE mode = 'SIReadLock'}),
	0, 'reading the counters cannot cause a serialization failure');
$rebuilder->start('REINDEX TABLE CONCURRENTLY invoice_no_sl_counters');
$rebuilder->wait_until_blocked($reader);
is($session->query(add_invoice(1) . q{;} . add_invoice(2)), "3\n1", 'draws during REINDEX CONCURRENTLY');
$reader->query('COMMIT');
is($rebuilder->result->{state} . $session->query(add_invoice(2)), 2, 'and after it');

two_of_each();
my $HERE = 'current_schema::regnamespace';
my $IMPORT = 'INSERT INTO invoices VALUES (1, 2026, %d)';

healthy($session, 'health understands both kinds');
$session->query(sprintf $IMPORT, 3);
healthy($session, 'a scope is never behind');
$session->query(sprintf "$IMPORT; INSERT INTO receipts OVERRIDING SYSTEM VALUE VALUES (3)", 4);
is( $session->query("SELECT * FROM seqlocal.catch_up($HERE, $_) ORDER BY 2"),
	"$RECEIPTS|2|3", "catch_up moves the page, with dry_run $_")
  for qw(true false);
is($session->query($BOTH), "4\n5", 'the numbers go on');

my $SCAN = "SELECT sequence, problem, detail FROM seqlocal.health($HERE, true) ORDER BY detail";
is($session->query($SCAN), q{}, 'a scan finds no hole');
$session->query('DELETE FROM receipts WHERE number = 4; DELETE FROM invoices WHERE number IN (2, 3)');
is( $session->query($SCAN),
	"$RECEIPTS|has_gaps|It lacks 1 of its numbers, and first 4.\n"
	  . "invoice_no|has_gaps|Scope '(1,2026)' lacks 2 of its numbers, and first 2.",
	'until rows are deleted');

$session->query(q{SELECT seqlocal.advance('invoice_no', 2147483640, '(2,2026)')});
is( $session->query(q{SELECT values_left FROM seqlocal.metrics WHERE sequence = 'invoice_no'::regclass}),
	7, 'metrics measures the fullest scope');
cured($session, 'invoice_no nearly_exhausted', qr/invoices\.number/, 'so does health');

# The page then shows a number that has not been committed.
my $writer = connect_to($node, search_path => $session->query('SELECT current_schema'));
$writer->attempt("BEGIN; $BOTH; CREATE TEMP TABLE x (); PREPARE TRANSACTION 'p'");
is($session->query("CALL seqlocal.high_water_mark('$RECEIPTS')"),
	4, 'the high-water mark does not cover a number that will be issued again');

$writer->query("BEGIN; $BOTH");
$session->query('INSERT INTO receipts OVERRIDING SYSTEM VALUE VALUES (99)');
like(
	join(q{}, @{ $session->attempt("SELECT * FROM seqlocal.catch_up($HERE)")->{notices} }),
	qr/$RECEIPTS/, 'catch_up waits for no counter, and says so');

# DROP EXTENSION does not wait for a temporary sequence, so its method can go at any point
# of a statement.  Two sessions take turns with a lock, to let the statement pass some of
# its look-ups of the label.  Returns false if it has fewer.
sub drop_during
{
	my ($statement, $passed) = @_;
	my ($observer, $user, $holder, $next) = map { connect_to($node, database => 'dropped') } 1 .. 4;
	my $LOCK = 'BEGIN; LOCK pg_seclabel';

	$observer->query('CREATE EXTENSION IF NOT EXISTS seqlocal');
	$user->script('CREATE TEMP SEQUENCE s USING gapless', 'DISCARD SEQUENCES');
	$holder->query($LOCK);
	$user->start($statement);
	my $waits = eval { $user->wait_until_blocked($observer); 1 };
	for (1 .. $passed)
	{
		last if !$waits;
		$next->start($LOCK);
		$next->wait_until_blocked($observer);
		$holder->query('COMMIT');
		$next->result;
		($holder, $next) = ($next, $holder);
		$waits = eval { $user->wait_until_blocked($observer); 1 };
	}
	$holder->query('DROP EXTENSION seqlocal; COMMIT');
	is($user->result->{state}, q{}, "$statement outlives its method, after $passed look-ups");
	$_->quit for $observer, $user, $holder, $next;
	return $waits;
}

$session->query('CREATE DATABASE dropped');
for my $statement ('ALTER SEQUENCE s MAXVALUE 99', q{SELECT seqlocal.advance('s', 9)}, q{SELECT setval('s', 9)})
{
	my $passed = 0;

	$passed++ while drop_during($statement, $passed);
	cmp_ok($passed, '>', 0, "$statement was stopped");
}

done_testing();
