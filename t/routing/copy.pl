# COPY FROM draws through the method and keeps multi-insert, and is in every
# other way the server's own.

use strict;
use warnings;

use List::Util qw(pairs);
use PostgreSQL::Test::Utils;
use Test::More;

use SeqlocalDraws qw(connect_to);
use SeqlocalTest
  qw(methods variants builtin_method method_settings start_node);
use StockServer  qw(start_stock_node outcome);

my $node = start_node('main',
	conf => method_settings() . "autovacuum = off\nwal_keep_size = 128MB");
my $stock = start_stock_node('stock');
my $session = connect_to($node);

# Copies 100,000 rows into a new table, and counts the WAL records by type.
sub wal_of_copy
{
	my ($column) = @_;

	$session->query("DROP TABLE IF EXISTS bulk; CREATE TABLE bulk ($column, n int)");

	my $lsn = 'SELECT pg_current_wal_flush_lsn()';
	my $start = $session->query($lsn);
	$session->query('COPY bulk (n) FROM STDIN',
		copy => join q{}, map { "$_\n" } 1 .. 100_000);
	my ($wal) = run_command(
		[
			'pg_waldump', '--stats=record',
			'--path' => $node->data_dir . '/pg_wal',
			'--start' => $start,
			'--end' => $session->query($lsn)
		]);

	my %records = map { $_ => 0 } qw(INSERT MULTI_INSERT LOG);
	$records{$1} += $2
	  while $wal =~ m{^(?:Heap2?|Sequence)/([A-Z_]+)\S*\s+(\d+)}mg;
	return \%records;
}

for my $method (methods())
{
	$session->query("SET seqlocal.default_access_method = $method");
	for my $type ($method->{serial}, 'bigint GENERATED ALWAYS AS IDENTITY')
	{
		my $records = wal_of_copy("id $type");
		my $name = "$method, $type";

		note explain $records;
		is( $session->query(
				'SELECT count(*), max(id) = lastval()
				 FROM (SELECT *, rank() OVER (ORDER BY id) FROM bulk) ranked
				 WHERE rank = n' . ($method->{counting} ? ' AND id = n' : q{})),
			'100000|t',
			"$name: rows are numbered in order");

		# A table of counters gets its one row.
		ok( $records->{MULTI_INSERT} > 0
			  && $records->{INSERT} == ($method->{counter_table} ? 1 : 0),
			"$name: rows are logged in batches");

		# The server's own nextval would log 3,000 times.
		ok($records->{LOG} > 0 && $records->{LOG} < 100,
			"$name: values come from the method");
	}
}
$session->quit;

my $file = PostgreSQL::Test::Utils::tempdir() . '/rows';
append_to_file($file, "1\n2\n3\n");

my $schema = q{
	CREATE ROLE clerk;
	CREATE TABLE t (id serial PRIMARY KEY, n int CHECK (n < 100), secret int,
	                twice int GENERATED ALWAYS AS (2 * id) STORED);
	CREATE TABLE i (id smallint GENERATED ALWAYS AS IDENTITY, n int);
	CREATE TABLE p (id serial, n int) PARTITION BY HASH (id);
	CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE p1 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	CREATE VIEW v AS SELECT id, n FROM t;
	ALTER VIEW v ALTER id SET DEFAULT nextval('t_id_seq');
	CREATE MATERIALIZED VIEW m AS TABLE v;
	CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
	  BEGIN
	    RAISE NOTICE '% % %', NEW.id, currval('t_id_seq'), lastval();
	    RETURN NEW;
	  END $$;
	GRANT INSERT (n) ON t, i TO clerk;
	GRANT USAGE ON t_id_seq TO clerk;
};
my $clerk = 'SET ROLE clerk';
my $copy = 'COPY t (n) FROM STDIN';
my $secure = 'ALTER TABLE t ENABLE ROW LEVEL SECURITY';
my $temp = 'CREATE TEMP TABLE tmp (id %s, n int); SET transaction_read_only = on';

# name => [SQLSTATE, preparation, COPY]
my @cases = (
	'plain' => [ q{}, $clerk, $copy ],
	'file without the role' => [ '42501', $clerk, "COPY t (n) FROM '$file'" ],
	'file with the role' => [
		q{}, "GRANT pg_read_server_files TO clerk; $clerk",
		"COPY t (n) FROM '$file'"
	],
	'program with only the file role' => [
		'42501', "GRANT pg_read_server_files TO clerk; $clerk",
		q{COPY t (n) FROM PROGRAM 'echo 1'}
	],
	'file with only the program role' => [
		'42501', "GRANT pg_execute_server_program TO clerk; $clerk",
		"COPY t (n) FROM '$file'"
	],
	'program with the role' => [
		q{}, "GRANT pg_execute_server_program TO clerk; $clerk",
		q{COPY t (n) FROM PROGRAM 'echo 1'}
	],
	'failing program' => [ '38000', q{}, q{COPY t (n) FROM PROGRAM 'false'} ],
	'missing file' => [ '58P01', q{}, "COPY t (n) FROM '$file.missing'" ],
	'table privilege' => [ '42501', $clerk, 'COPY p (n) FROM STDIN' ],
	'column privilege' => [ '42501', $clerk, 'COPY t (secret) FROM STDIN' ],
	'privilege on all columns' => [ '42501', $clerk, 'COPY t FROM STDIN' ],
	'sequence privilege' =>
	  [ '42501', "REVOKE USAGE ON t_id_seq FROM clerk; $clerk", $copy ],
	'identity without sequence privilege' =>
	  [ q{}, $clerk, 'COPY i (n) FROM STDIN' ],
	'EXECUTE on nextval' => [
		'42501', "REVOKE EXECUTE ON FUNCTION nextval FROM PUBLIC; $clerk", $copy
	],
	'row security' => [ '0A000', "$secure; $clerk", $copy ],
	'row security turned off' =>
	  [ '42501', "$secure; SET row_security = off; $clerk", $copy ],
	'row security bypassed' =>
	  [ q{}, "$secure; ALTER ROLE clerk BYPASSRLS; $clerk", $copy ],
	'read-only' => [ '25006', 'SET transaction_read_only = on', $copy ],
	'read-only, temporary table' =>
	  [ q{}, sprintf($temp, 'serial PRIMARY KEY'), 'COPY tmp (n) FROM STDIN' ],
	'read-only, temporary table, permanent sequence' => [
		'25006', sprintf($temp, q{int DEFAULT nextval('t_id_seq')}),
		'COPY tmp (n) FROM STDIN'
	],
	'missing table' => [ '42P01', q{}, 'COPY missing FROM STDIN' ],
	'missing column' => [ '42703', q{}, 'COPY t (missing) FROM STDIN' ],
	'repeated column' => [ '42701', q{}, 'COPY t (n, n) FROM STDIN' ],
	'generated column' => [ '42P10', q{}, 'COPY t (twice) FROM STDIN' ],
	'unknown option' => [ '42601', q{}, "$copy (bogus)" ],
	'options' => [ q{}, q{}, "$copy (FORMAT csv, HEADER, NULL '2')" ],
	'FREEZE of an old table' => [ '55000', q{}, "$copy (FREEZE)" ],
	'FREEZE' => [ q{}, 'TRUNCATE t', "$copy (FREEZE)" ],
	'WHERE' => [ q{}, q{}, "$copy WHERE n <> 2" ],
	'view' => [ '42809', q{}, 'COPY v (n) FROM STDIN' ],
	'materialized view' => [ '42809', q{}, 'COPY m (n) FROM STDIN' ],
	'sequence' => [ '42809', q{}, 'COPY t_id_seq (log_cnt) FROM STDIN' ],
	'partitions' => [ q{}, q{}, 'COPY p (n) FROM STDIN' ],
	'partition constraint' => [ '23514', q{}, 'COPY p1 (n) FROM STDIN' ],
	'check constraint' =>
	  [ '23514', 'ALTER TABLE t ADD CHECK (n <> 2)', $copy ],
	'unique constraint' => [ '23505', 'CREATE UNIQUE INDEX ON t ((n / 2)) WHERE id > 200', $copy ],
	'foreign key' => [
		'23503',
		'ALTER TABLE i ADD UNIQUE (n); '
		  . 'ALTER TABLE t ADD FOREIGN KEY (n) REFERENCES i (n)',
		$copy
	],
	'end of the sequence' =>
	  [ '2200H', 'ALTER TABLE i ALTER id RESTART 32766', 'COPY i (n) FROM STDIN' ],
	'currval in a second default' => [
		q{}, q{ALTER TABLE t ALTER secret SET DEFAULT currval('t_id_seq')}, $copy
	],
	'trigger on a view' => [
		q{},
		'CREATE TRIGGER g INSTEAD OF INSERT ON v FOR EACH ROW EXECUTE FUNCTION tell()',
		'COPY v (n) FROM STDIN'
	],
	map {
		(   "$_ trigger" => [
				q{},
				"CREATE TRIGGER g $_ INSERT ON t FOR EACH ROW EXECUTE FUNCTION tell()",
				$copy
			])
	} qw(BEFORE AFTER));

# Runs a case in a warm session, which it closes, and returns the SQLSTATE of its
# COPY and all that a client can see of it.
sub run_case
{
	my ($client, $preparation, $statement) = @_;

	$client->query("BEGIN; $schema");
	$client->query("INSERT INTO $_ SELECT FROM generate_series(1, 200)")
	  for qw(i p t);
	$client->query("SAVEPOINT warm; $preparation");

	my $result = $client->attempt($statement, copy => "1\n2\n3\n");
	my @seen = outcome($result);

	$client->query($result->{state} ? 'ROLLBACK TO warm' : 'RESET ROLE');
	push @seen, map { outcome($client->attempt($_)) } 'SELECT lastval()',
	  (map { "SELECT * FROM $_ WHERE id > 200 ORDER BY id" } qw(t i p)),
	  map { "SELECT currval('${_}_id_seq'), nextval('${_}_id_seq')" } qw(t i p);
	$client->quit;
	return [ $result->{state}, @seen ];
}

for my $case (pairs @cases)
{
	my ($state, @sql) = @{ $case->value };
	my (undef, @expected) = @{ run_case(connect_to($stock), @sql) };

	is_deeply(run_case(connect_to($node, %{ $_->{parameters} }), @sql),
		[ $state, @expected ], "$_->{title}: " . $case->key)
	  for builtin_method(), variants('consecutive');

	for my $method (methods('transactional'))
	{
		my $got = run_case(connect_to($node, %{ $method->{parameters} }), @sql);
		my $name = "$method: " . $case->key;

		if ($sql[1] =~ /WHERE/)
		{
			is($got->[0], '0A000', "$name is refused, as the server would draw");
		}
		elsif ($state)
		{
			# What follows the error differs, since the rollback undoes the draws.
			is_deeply([ @{$got}[ 0, 1 ] ], [ $state, $expected[0] ], $name);
		}
		else
		{
			is_deeply($got, [ $state, @expected ], $name);
		}
	}
}

done_testing();
