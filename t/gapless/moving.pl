# Counters survive whatever moves a database, and a backend without the library
# leaves no silent gap.

use strict;
use warnings;

use Numbered qw(numbered_tables add_receipt add_invoice);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node(
	'main',
	init => { allows_streaming => 'logical' },
	conf => 'max_prepared_transactions = 2');
my $directory = PostgreSQL::Test::Utils::tempdir();
my $DRAWS = join q{;}, add_receipt(), add_invoice(1), add_invoice(2);
my $PATH = 'SET search_path = books;';

# The next numbers and any warning.  It leaves them unused.
sub next_numbers
{
	my ($on, $database) = @_;
	my $session = connect_to($on, database => $database);
	my $result = $session->attempt("$PATH BEGIN; $DRAWS; ROLLBACK");

	$session->quit;
	return join q{ }, (map { @{$_} } @{ $result->{rows} }), @{ $result->{notices} },
	  $result->{message} || ();
}

sub new_database
{
	my ($name, $with_extension) = @_;

	$node->safe_psql('postgres', "CREATE DATABASE $name OWNER clerk");
	$node->safe_psql($name, 'CREATE EXTENSION seqlocal') if $with_extension;
	return;
}

$node->safe_psql('postgres', 'CREATE ROLE clerk LOGIN');
new_database('source', 1);
my $clerk = connect_to($node, user => 'clerk', database => 'source');

# The newest rows are gone, so only the counters know their numbers.  A rollback
# of a prepared transaction leaves the page ahead of them.
$clerk->script(
	"CREATE SCHEMA books; $PATH" . numbered_tables(),
	"$DRAWS; $DRAWS;" . add_invoice(1),
	'DELETE FROM receipts WHERE number > 1; DELETE FROM invoices WHERE number > 1',
	"BEGIN; $DRAWS; PREPARE TRANSACTION 'p'",
	q{ROLLBACK PREPARED 'p'});

my %dumps = (
	whole => [ [], [] ],
	one_schema => [ ['--schema=books'], ['--username=clerk'] ],
	in_parallel => [ ['--jobs=2'], ['--jobs=2'] ],
	at_once => [ [], ['--single-transaction'] ]);
for my $name (sort keys %dumps)
{
	my ($dump, $restore) = @{ $dumps{$name} };

	new_database($name, $name eq 'one_schema');
	$node->command_ok(
		[ qw(pg_dump --username=clerk --no-sync -Fd -f), "$directory/$name", @{$dump}, 'source' ],
		"$name: the owner dumps");
	$node->command_ok([ 'pg_restore', '-d', $name, @{$restore}, "$directory/$name" ],
		"$name: restored");
	like(
		next_numbers($node, $name),
		qr/\A3 4 3 .*restored counter, 2, and not from 3/,
		"$name: the numbers go on");
	$node->safe_psql($name, 'ALTER SEQUENCE books.invoice_no RENAME TO renamed');
	is(next_numbers($node, $name), '3 4 3', "$name: and follow their sequence");
}

$node->safe_psql('whole', 'ALTER SEQUENCE books.renamed RENAME TO invoice_no');
$node->command_ok([ qw(pg_restore --clean --if-exists -d whole), "$directory/whole" ],
	'a restore over an existing database');
like(next_numbers($node, 'whole'), qr/\A3 4 3 /, 'goes on too');

# Each moves the page, and so must move the row that overrules it in a restore.
my $RECEIPTS = 'books.receipts_number_seq';
my $SWITCH = "ALTER SEQUENCE $RECEIPTS SET ACCESS METHOD";
my %moves = (
	by_a_new_column => "CREATE TABLE books.t AS SELECT generate_series(3, 9);
		ALTER TABLE books.t ADD n int UNIQUE DEFAULT nextval('$RECEIPTS')",
	by_another_method => "$SWITCH builtin; SELECT setval('$RECEIPTS', 9); $SWITCH gapless",
	by_a_later_load => "SET check_function_bodies = off; SELECT setval('$RECEIPTS', 9)");
for my $name (sort keys %moves)
{
	new_database($_) for "${name}_before", $name;
	$node->command_ok([ qw(pg_restore -d), "${name}_before", "$directory/whole" ], "$name: restored");
	$node->safe_psql("${name}_before", $moves{$name});
	$node->command_ok([ qw(pg_dump --no-sync -Fc -f), "$directory/$name", "${name}_before" ], "$name: dumped");
	$node->command_ok([ qw(pg_restore -d), $name, "$directory/$name" ], "$name: restored again");
	is(next_numbers($node, $name), '10 4 3', "moved $name, and dumped");
}

# Migrations turn check_function_bodies off too.  One that was made from a dump
# creates the table of counters itself.
my $LABEL = q{SET check_function_bodies = off; CREATE SEQUENCE s;
	SECURITY LABEL FOR seqlocal ON SEQUENCE s IS 'gapless';};
my $NEXT = q{SELECT nextval('s'), seqlocal.next_in('s', 'x');};
new_database('migrated', 1);
is($node->safe_psql('migrated', "$LABEL $NEXT BEGIN; $NEXT ROLLBACK; $NEXT"),
	"1|1\n2|2\n2|2", 'a migration labels a sequence, and draws');

my $RELABEL = "DROP SEQUENCE s; $LABEL";
my $CREATE = 'SET check_function_bodies = off; CREATE TABLE s_sl_counters
	(scoped bool, scope text COLLATE "C", last_value bigint, origin bigint, PRIMARY KEY (scoped, scope))';
my $LONG = 'x' x 55;

# name => [what an earlier session does, and what this one does]
my %refusals = (
	'that is in use' => [ q{}, "$RELABEL $NEXT $CREATE" ],
	'that the new one cannot replace' => [ q{}, "$RELABEL CREATE TABLE s_sl_counters (hits int)" ],
	'that an unlogged one cannot replace' => [ q{}, $RELABEL . $CREATE =~ s/TABLE/UNLOGGED TABLE/r ],
	'that another session made' => [ $RELABEL, $CREATE ],
	'that USING made' => [ q{}, "SET check_function_bodies = off;
		DROP SEQUENCE s; CREATE SEQUENCE s USING gapless; $CREATE" ],
	'of a sequence with the same short name' =>
	  [ q{}, join q{}, map { $LABEL =~ s/SEQUENCE s/SEQUENCE "$LONG$_"/gr } qw(Aa BB) ]);
for my $name (sort keys %refusals)
{
	$node->safe_psql('migrated', $refusals{$name}[0]);
	like(($node->psql('migrated', $refusals{$name}[1]))[2],
		qr/ERROR: .*_sl_counters" already exists/, "a table $name makes way for no other");
}
is($node->safe_psql('migrated', "$RELABEL $CREATE; $NEXT"), '1|1', q{a label's unused table makes way for one that fits});
$node->safe_psql('migrated', $RELABEL);
is($node->safe_psql('migrated', $CREATE =~ s/TABLE/TABLE IF NOT EXISTS/r . "; $NEXT"),
	'1|1', 'a migration that is run again keeps the table');
$node->safe_psql('migrated', "$RELABEL SELECT setval('s', 999)");
is($node->safe_psql('migrated', $NEXT), '1000|1', 'a migration sets the start, and others draw');

my ($script) = run_command([ 'pg_dump', '--inserts', $node->connstr('source') ]);
$script =~ s/^SELECT pg_catalog.set_config\('search_path'.*//m or BAIL_OUT('a dump has no path');
new_database('edited');
$node->safe_psql('edited', $script);
like(next_numbers($node, 'edited'), qr/\A3 4 3 /, 'a dump whose path was taken out');

new_database('idempotent');
$node->safe_psql('idempotent', $script =~ s/^CREATE (TABLE|SEQUENCE)\K/ IF NOT EXISTS/mgr);
like(next_numbers($node, 'idempotent'), qr/\A3 4 3 /, 'and that has IF NOT EXISTS put in');

new_database('partial');
$node->safe_psql('partial',
	(run_command([ 'pg_dump', '--inserts', '--exclude-table=books.invoice_no_sl_counters', $node->connstr('source') ]))[0]);
like(next_numbers($node, 'partial'), qr/\A3 2 2 .*"invoice_no" has no table of counters/,
	'a dump without the counters goes on from its rows, and says so');

# The tables of a dump that comes before the extension follow their sequences too.
($script) = run_command([ qw(pg_dump --inserts --table=s --table=s_sl_counters), $node->connstr('migrated') ]);
my $unloaded = start_node('unloaded', preload => q{});
my %installs = (
	created => 'CREATE EXTENSION seqlocal',
	required => 'CREATE EXTENSION seqlocal_trace CASCADE',
	updated => q{CREATE EXTENSION seqlocal VERSION '1.2'; ALTER EXTENSION seqlocal UPDATE});
for my $name (sort keys %installs)
{
	$unloaded->safe_psql('postgres', "CREATE DATABASE $name");
	$unloaded->safe_psql($name, $_)
	  for "LOAD 'seqlocal'; $script", 'GRANT ALL ON s_sl_counters TO PUBLIC', $installs{$name};
	like((run_command([ 'pg_dump', $unloaded->connstr($name) ]))[0],
		qr/^GRANT SELECT ON TABLE public.s_sl_counters TO PUBLIC/m, "$name: dumps have its privileges");
	is( $unloaded->safe_psql(
			$name, q{LOAD 'seqlocal'; ALTER SEQUENCE s RENAME TO z; SELECT nextval('z'), seqlocal.next_in('z', 'x');
			DROP SEQUENCE z; SELECT count(*) FROM pg_class WHERE relname LIKE '%sl_counters'}),
		"1001|2\n0", "the extension is $name after a restore");
}

# Nor does it matter which comes first, or that the sequence has another method by now.
new_database('reordered', 1);
$node->safe_psql('migrated', 'ALTER SEQUENCE s SET ACCESS METHOD ordered; ALTER SEQUENCE s OWNER TO clerk');
$node->safe_psql('reordered', (run_command([ qw(pg_dump --inserts), "--table=$_", $node->connstr('migrated') ]))[0])
  for qw(s_sl_counters s);
is( $node->safe_psql(
		'reordered', q{ALTER SEQUENCE s RENAME TO z; ALTER SEQUENCE z SET ACCESS METHOD gapless;
		SELECT seqlocal.next_in('z', 'x')}),
	2, 'a table that is restored before its sequence follows it');

new_database('racing');
$node->safe_psql('racing', $script);
my ($installing, $dropping) = map { connect_to($node, database => 'racing', lock_timeout => '1s') } 1, 2;
$installing->query('BEGIN; CREATE EXTENSION seqlocal');
is($dropping->attempt('DROP SEQUENCE s')->{state}, '55P03', 'the sequence stays until its table is tied');
$installing->script('ROLLBACK', 'ALTER SEQUENCE s OWNER TO clerk', 'CREATE EXTENSION seqlocal', 'DROP SEQUENCE s');
is($installing->query(q{SELECT to_regclass('s_sl_counters')}),
	's_sl_counters', "the installing role's table is not tied to another role's sequence");

# A rename locks the sequence, and then its table.
$installing->query("DROP TABLE s_sl_counters; $LABEL");
$dropping->query('BEGIN; ALTER SEQUENCE s SET LOGGED');
$installing->start("SET lock_timeout = 0; $CREATE");
$installing->wait_until_blocked($dropping);
is($dropping->attempt('ALTER SEQUENCE s RENAME TO z; COMMIT')->{state} . $installing->result->{state},
	q{}, 'making way takes them in the same order');
is($installing->query(q{SELECT nextval('z')}), 1, 'and leaves the renamed table alone');
$_->quit for $installing, $dropping;

new_database('generous');
$node->safe_psql('generous', 'ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC');
$node->command_ok([ qw(pg_restore -d generous), "$directory/whole" ], 'a restore with default privileges');
is( $node->safe_psql(
		'generous', q{SELECT has_table_privilege('public', 'books.invoice_no_sl_counters', 'UPDATE')}),
	'f', 'does not open the counters');

$node->safe_psql('postgres', 'CREATE DATABASE clone TEMPLATE whole');
is(next_numbers($node, 'clone'), '3 4 3', 'a clone');

$node->safe_psql('clone', "$PATH BEGIN; $DRAWS; PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p'");
is( $node->safe_psql(
		'clone', "$PATH DROP EXTENSION seqlocal CASCADE;" . add_receipt()
		  . '; SELECT scope, last_value FROM invoice_no_sl_counters WHERE scoped ORDER BY 1'),
	"3\n(1,2026)|3\n(2,2026)|2",
	'DROP EXTENSION loses no counter');

# DDL that is merely queued will not put the true position on the page.
{
	$node->safe_psql('postgres', 'CREATE DATABASE queued TEMPLATE whole');
	$node->safe_psql('queued', "$PATH BEGIN; $DRAWS; PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p'");
	my ($dropper, $waiter) = map { connect_to($node, database => 'queued') } 1, 2;
	my $receipts = $dropper->query("$PATH SELECT pg_get_serial_sequence('receipts', 'number')");

	$dropper->query("BEGIN; COMMENT ON SEQUENCE $receipts IS 'first'");
	$waiter->start("COMMENT ON SEQUENCE $receipts IS 'second'");
	$waiter->wait_until_blocked($dropper);
	$dropper->query('DROP EXTENSION seqlocal CASCADE; COMMIT');
	$waiter->result;
	is($dropper->query(add_receipt()), 3, 'nor with DDL queued behind it');
	$_->quit for $dropper, $waiter;
}

my $subscriber = start_node('subscriber');
$subscriber->safe_psql('postgres', 'CREATE ROLE clerk; DROP SCHEMA seqlocal CASCADE');
$node->command_ok([ qw(pg_dump --schema-only -f), "$directory/schema", 'source' ], 'the schema');
$subscriber->safe_psql('postgres', slurp_file("$directory/schema"));
$node->safe_psql('source', 'CREATE PUBLICATION p FOR ALL TABLES');
$subscriber->safe_psql('postgres',
	"CREATE SUBSCRIPTION s CONNECTION '" . $node->connstr . " dbname=source' PUBLICATION p");
$subscriber->wait_for_subscription_sync($node, 's');
$clerk->query($DRAWS);

# The worker learns of the restart only after it has applied the new counter.
$_->safe_psql($_ == $node ? 'source' : 'postgres',
	'CREATE TABLE again (n int PRIMARY KEY); CREATE SEQUENCE again_no USING gapless OWNED BY again.n')
  for $node, $subscriber;
$subscriber->safe_psql('postgres', 'ALTER SUBSCRIPTION s REFRESH PUBLICATION');
$subscriber->wait_for_subscription_sync($node, 's');
$node->safe_psql('source', q{BEGIN; TRUNCATE again RESTART IDENTITY; INSERT INTO again VALUES (nextval('again_no'));
	SELECT seqlocal.next_in('again_no', 'x'); COMMIT});
$node->wait_for_catchup('s');
$subscriber->safe_psql('postgres', 'DROP SUBSCRIPTION s');
is(next_numbers($subscriber, 'postgres'), '4 5 4', 'a logical cut-over');
is($subscriber->safe_psql('postgres', q{BEGIN; SELECT nextval('again_no'), seqlocal.next_in('again_no', 'x')}),
	'2|2', 'also after a restart and an insert in one transaction');

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
$clerk->script($DRAWS, "BEGIN; $DRAWS; PREPARE TRANSACTION 'p'");
$node->wait_for_catchup($standby);
is( $standby->safe_psql('source', q{SELECT last_value FROM seqlocal.counters WHERE sequence::text ~ 'books' ORDER BY scope}),
	"5\n4\n4", 'a standby shows the committed numbers');
$node->stop('immediate');
$standby->promote;
$standby->safe_psql('source', q{ROLLBACK PREPARED 'p'});
is(next_numbers($standby, 'source'), '5 6 5', 'a failover');

$node->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
$node->start;
$node->safe_psql('source', q{COMMIT PREPARED 'p'});

my @in_books = (database => 'source', search_path => 'books');
my $bare = connect_to($node, @in_books);
my $loaded = connect_to($node, @in_books, session_preload_libraries => 'seqlocal');

$loaded->query('ALTER TABLE receipts DROP CONSTRAINT receipts_pkey; CREATE INDEX ON receipts (number)');
is($loaded->query($DRAWS), "6\n7\n6", 'a crash');
is($bare->query(add_receipt()), 7, 'a backend without the library goes on');
my $result = $loaded->attempt('BEGIN;' . add_receipt());
is($result->{rows}[0][0], 8, 'so do the others');
like($result->{notices}[0], qr/behind its access method's back/, 'with a warning');
is($bare->query(add_receipt()), 8, 'it cannot know of an open transaction');
is($loaded->attempt('COMMIT')->{state}, '55000', 'which therefore fails');
is($loaded->query(add_receipt()), 9, 'and nothing is skipped');

done_testing();
