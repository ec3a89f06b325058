# No number of tables is too many for catch_up and health: they keep no locks,
# and the catalog rows that they read grow in proportion.

use strict;
use warnings;

use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $TABLES = 75;
my $LOCKS = q{SELECT count(*) FROM pg_locks
              WHERE pid = pg_backend_pid() AND relation::regclass::text LIKE 'many.%'};

my $node = start_node('main',
	conf => "seqlocal.default_access_method = seqlocal\nautovacuum = off");
my $session = connect_to($node);

# Each number gets a table, a partition, and code for the text search.
sub create_tables
{
	my ($first, $last) = @_;

	$session->query(
		qq{DO \$\$ BEGIN FOR i IN $first .. $last LOOP
		    EXECUTE format('
		        CREATE TABLE many.t%1\$s (id serial PRIMARY KEY);
		        CREATE TABLE many.p%1\$s PARTITION OF many.parted FOR VALUES IN (%1\$s);
		        CREATE VIEW many.v%1\$s AS SELECT last_value FROM many.t%1\$s_id_seq;
		        CREATE FUNCTION many.f%1\$s() RETURNS bigint
		            RETURN nextval(pg_get_serial_sequence(''t%1\$s'', ''id'')) %% 8;
		        INSERT INTO many.t%1\$s VALUES (%1\$s);
		        INSERT INTO many.p%1\$s VALUES (%1\$s)', i);
		    COMMIT;
		END LOOP; END \$\$});
	return;
}

# Checks both functions on the first $count tables, of which $behind are new, and
# returns how many rows they read.  A new session has no counts or plans yet.
sub rows_read
{
	my ($count, $behind) = @_;
	my $reader = connect_to($node);
	my $problems =
	  q{SELECT problem, count(*) FROM seqlocal.health('many')
	    WHERE problem <> 'not_checked' GROUP BY 1 ORDER BY 1};
	my $in_code = 'needs_ordered|' . 2 * $count;

	$reader->query('BEGIN');
	is( $reader->query($problems),
		'behind_column|' . ($behind + 1) . "\n$in_code",
		"$count tables: health checks them all");
	is( $reader->query(
			q{SELECT count(*), max(new_value) FROM seqlocal.catch_up('many')}),
		($behind + 1) . "|$count",
		"$count tables: catch_up moves them all");
	my $rows = $reader->query(
		'SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class');

	is($reader->query($LOCKS), 0, "$count tables: no lock is kept");
	is($reader->query("SELECT FROM many.t1 WHERE false; $LOCKS"),
		2, "$count tables: as it is by a plain query");
	is($reader->query("COMMIT; $problems"), $in_code, "$count tables: none is behind");
	$reader->quit;
	return $rows;
}

$session->query(
	'CREATE SCHEMA many; CREATE TABLE many.parted (id serial) PARTITION BY LIST (id)');
create_tables(1, $TABLES);
my $few = rows_read($TABLES, $TABLES);
create_tables($TABLES + 1, 4 * $TABLES);
my $many = rows_read(4 * $TABLES, 3 * $TABLES);

cmp_ok($many, '<=', 4 * $few, 'four times the tables, four times the rows');

done_testing();
