# However the high-water mark is obtained, a statement either sees the row that
# the mark waited for, or is refused.

use strict;
use warnings;

use List::Util qw(pairs);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main');
my $writer = connect_to($node);

$writer->query(<<'SQL');
CREATE SEQUENCE s;
CREATE TABLE t (id bigint DEFAULT nextval('s')) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (1000);
CREATE TABLE high PARTITION OF t FOR VALUES FROM (1000) TO (2000);
CREATE TABLE seen (n bigint);
CREATE TABLE one (k int PRIMARY KEY, n bigint);
INSERT INTO one VALUES (1, 0);

CREATE FUNCTION mark() RETURNS bigint LANGUAGE plpgsql AS $$
  DECLARE m bigint; BEGIN CALL seqlocal.high_water_mark('s', m); RETURN m; END $$;
CREATE FUNCTION stable_mark() RETURNS bigint LANGUAGE plpgsql STABLE
  AS 'BEGIN RETURN mark(); END';
CREATE FUNCTION fresh_count(m bigint) RETURNS bigint LANGUAGE plpgsql
  AS 'BEGIN RETURN (SELECT count(*) FROM t WHERE id <= m); END';
CREATE FUNCTION stable_count(m bigint) RETURNS bigint LANGUAGE plpgsql STABLE
  AS 'BEGIN RETURN (SELECT count(*) FROM t WHERE id <= m); END';
CREATE FUNCTION stable_poll() RETURNS bigint LANGUAGE plpgsql STABLE
  AS 'DECLARE m bigint := mark(); BEGIN RETURN stable_count(m); END';
CREATE FUNCTION stable_cursor() RETURNS bigint LANGUAGE plpgsql STABLE AS $$
  DECLARE c CURSOR (m bigint) FOR SELECT count(*) FROM t WHERE id <= m; n bigint;
  BEGIN OPEN c(mark()); FETCH c INTO n; RETURN n; END $$;
CREATE FUNCTION last_seen() RETURNS bigint LANGUAGE plpgsql STABLE
  AS 'BEGIN RETURN (SELECT max(n) FROM one); END';
CREATE FUNCTION see(n bigint) RETURNS bool LANGUAGE sql
  AS 'INSERT INTO seen VALUES (n) RETURNING true';
CREATE FUNCTION see_xml(x xml) RETURNS bool LANGUAGE sql
  AS $$SELECT see(substring(x::text FROM '<count>(\d+)')::bigint)$$;
CREATE PROCEDURE keep(n bigint) LANGUAGE sql AS 'SELECT see(n)';
CREATE PROCEDURE keep_count(m bigint) LANGUAGE sql AS 'SELECT see(fresh_count(m))';
CREATE VIEW mark_view AS SELECT mark() AS m;

CREATE TABLE watched (k int);
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER watch BEFORE INSERT ON watched FOR EACH ROW
  WHEN (see(stable_count(mark()))) EXECUTE FUNCTION nothing();
CREATE TABLE ruled (m bigint);
CREATE RULE also AS ON INSERT TO ruled DO ALSO
  INSERT INTO seen SELECT count(*) FROM t WHERE id <= (SELECT m FROM ruled);
SQL

my $COUNT = '(SELECT count(id) FROM mark() m LEFT JOIN t ON id <= m)';
my $PREPARE = 'PREPARE p (bigint) AS SELECT see(count(*)) FROM t WHERE id <= $1';

# Runs SQL in a new session, while the only row of t is yet to commit.  Returns
# "refused", or the count of rows that the SQL has put into table "seen".
sub outcome_of
{
	my ($sql) = @_;
	my $reader = connect_to($node);
	my $pid = $reader->pid;

	$writer->script('DELETE FROM t; DELETE FROM seen', 'BEGIN; INSERT INTO t DEFAULT VALUES');
	$reader->start($sql);
	1 while $writer->query(
		"SELECT pg_stat_clear_snapshot();
		 SELECT pg_blocking_pids(pid) = '{}' AND (state = 'active' OR query = '')
		 FROM pg_stat_activity WHERE pid = $pid") =~ /t/;
	$writer->query('COMMIT');

	my $result = $reader->result;

	$reader->quit;
	return 'refused' if $result->{state} eq '25000';
	return $result->{message} // $writer->query('SELECT DISTINCT n FROM seen');
}

for my $case (
	pairs(
		'an argument of EXECUTE' => "$PREPARE; EXECUTE p(mark())",
		'EXPLAIN ANALYZE EXECUTE' => "$PREPARE; EXPLAIN ANALYZE EXECUTE p(mark())",
		'CREATE TABLE AS EXECUTE' => "$PREPARE; CREATE TEMP TABLE c AS EXECUTE p(mark())",
		'ON CONFLICT' =>
		  'INSERT INTO one VALUES (1) ON CONFLICT (k) DO UPDATE SET k = see(stable_count(mark()))::int',
		'RETURNING' => 'INSERT INTO one VALUES (2, 0) RETURNING see(stable_count(mark()))',
		'a subquery of RETURNING' => "INSERT INTO one VALUES (3, 0) RETURNING see($COUNT)",
		'MERGE' => 'MERGE INTO seen USING (SELECT) s ON false
		            WHEN NOT MATCHED THEN INSERT VALUES (stable_count(mark()))',
		'the condition of a trigger' => 'INSERT INTO watched VALUES (1)',
		'a rule' => 'INSERT INTO ruled VALUES (mark())',
		'query_to_xml' =>
		  q{SELECT see_xml(query_to_xml('SELECT count(*) FROM t WHERE id <= ' || mark(),
		                                false, false, ''))},
		'an argument of CALL' => 'CALL keep(stable_count(mark()))',
		'an assignment' =>
		  q{DO 'DECLARE n bigint := stable_count(mark()); BEGIN CALL keep(n); END'},
		'a stable caller' => q{DO 'DECLARE n bigint := stable_poll(); BEGIN CALL keep(n); END'},
		'its cursor' => q{DO 'DECLARE n bigint := stable_cursor(); BEGIN CALL keep(n); END'},
		'a cursor' => "DECLARE c CURSOR FOR SELECT see($COUNT); FETCH c",
		'COPY' => "COPY (SELECT see($COUNT)) TO '/dev/null'",
		'LIMIT' => 'SELECT see(stable_count(1000)) LIMIT mark()',
		'partition pruning' =>
		  'SELECT see(count(*)) FROM t WHERE id <= stable_mark()'))
{
  SKIP:
	{
		skip 'this build of the server has no XML', 1
		  if $case->key =~ /xml/ && $writer->attempt(q{SELECT '<a/>'::xml})->{state};
		like(outcome_of($case->value), qr/^(refused|1)$/, 'no row is lost: ' . $case->key);
	}
}

for my $case (
	pairs(
		'a later statement' => 'SELECT mark(); SELECT see(stable_count(1000))',
		'a volatile function' => 'SELECT see(fresh_count(mark()))',
		'an argument of a procedure' => 'CALL keep_count(mark())',
		'a view' => 'SELECT see(fresh_count(m)) FROM mark_view',
		'a plain INSERT' => 'INSERT INTO seen VALUES (fresh_count(mark()))',
		'a stable function in a later assignment' =>
		  q{DO 'DECLARE m bigint := mark(); n bigint := stable_count(m);
		        BEGIN CALL keep(n); END'},
		'a stable function that the planner tries out' =>
		  q{DO 'DECLARE m bigint := mark(); BEGIN
		          INSERT INTO seen SELECT count(*) FROM low WHERE id > last_seen() AND id <= m;
		        END'},
		'a loop over a query, which commits' =>
		  q{DO 'DECLARE r record; m bigint; BEGIN
		          FOR r IN SELECT last_seen() FROM one, generate_series(1, 20) LOOP
		            m := mark(); CALL keep_count(m); COMMIT;
		          END LOOP;
		        END'}))
{
	is(outcome_of($case->value), 1, 'the row is seen: ' . $case->key);
}

done_testing();
