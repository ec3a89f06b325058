# The dry run meets every obstacle that the real run would, copies no row, and
# leaves nothing behind.

use strict;
use warnings;

use List::Util qw(pairs);
use Recipes qw(recipes);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;
use Widening qw($TABLE fresh_schema widen keeps_answers refuses);

my $node = start_node('main', conf => "autovacuum = off\nmax_locks_per_transaction = 10\nmax_connections = 10");
my ($session, $other) = map { connect_to($node) } 1, 2;

my $LOG = q{CREATE FUNCTION log() RETURNS event_trigger LANGUAGE plpgsql
	  AS 'BEGIN INSERT INTO ddl (n) VALUES (1); END';
	CREATE EVENT TRIGGER log ON ddl_command_end EXECUTE FUNCTION log()};

# SQL, for another session after "--", => the error
for my $case (
	pairs
	'CREATE TABLE u (r t)' => qr/column r of table \w+\.u\nIt stores rows/,
	'CREATE MATERIALIZED VIEW m AS SELECT id, t FROM t' => qr/column t of materialized view \w+\.m\nIt stores rows/,
	'CREATE TABLE a (t int REFERENCES t); CREATE TABLE b (t int); CREATE TABLE c () INHERITS (a, b)' =>
	  qr/table \w+\.[ab]: cannot alter inherited column/,
	'CREATE INDEX i ON t USING brin (id int4_minmax_multi_ops)' => qr/index \w+\.i: operator class/,
	'UPDATE t SET n = 0 -- CREATE UNIQUE INDEX CONCURRENTLY i ON t (n)' => qr/index \w+\.i\nIt is not valid/,
	'CREATE EXTENSION tcn; ALTER EXTENSION tcn ADD TABLE t' => qr/table \w+\.t\nIt belongs to an extension/,
	'CREATE MATERIALIZED VIEW m WITH (user_catalog_table) AS TABLE t' => qr/\w+\.m\nIt is used as a catalog table/,
	'CREATE TEMP VIEW v AS TABLE t' => qr/view v\nIt is temporary/,
	' -- CREATE TEMP VIEW v AS TABLE t' => qr/temporary object of another session/,
	' -- CREATE TEMP TABLE x (LIKE t INCLUDING DEFAULTS)' => qr/temporary table of another session/,
	"CREATE TABLE u (t int REFERENCES t, n int); CREATE VIEW ddl AS SELECT n FROM u; $LOG" =>
	  qr/a function uses table \w+\.u while/,
	"CREATE TABLE u (t int REFERENCES t, n int) PARTITION BY LIST (n); CREATE TABLE leaf PARTITION OF u DEFAULT;
	 CREATE VIEW ddl AS SELECT n FROM u; $LOG" => qr/table \w+\.leaf\nIt got new rows/,
	q{CREATE FUNCTION log() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN
	    IF tg_tag = 'ALTER SEQUENCE' THEN EXECUTE 'ALTER TABLE ' || chr(116) || ' ADD CHECK (n < 0)'; END IF; END$$;
	  CREATE EVENT TRIGGER log ON ddl_command_end EXECUTE FUNCTION log()} => qr/constraint t_n_check on .*\nWhether it exists/,
	q{CREATE VIEW v AS TABLE t; CREATE FUNCTION log() RETURNS event_trigger LANGUAGE plpgsql
	    AS $$BEGIN IF tg_tag = 'CREATE VIEW' THEN EXECUTE 'GRANT SELECT ON ' || chr(118) || ' TO PUBLIC'; END IF; END$$;
	  CREATE EVENT TRIGGER log ON ddl_command_end EXECUTE FUNCTION log()} => qr/same owner and privileges/,
	q{CREATE VIEW v AS SELECT to_jsonb('(1,2)'::t)} => qr/view \w+\.v\nIt stores rows|uses its row type/,
	q{CREATE TABLE u (a text DEFAULT '(1,2)'::t::text)} => qr/It stores rows|uses its row type/,
	q{CREATE FUNCTION g(r t DEFAULT ROW(1, 2)) RETURNS int RETURN 1} => qr/It stores rows|uses its row type/,
	q{CREATE DOMAIN d text DEFAULT '(1,2)'::t::text} => qr/It stores rows|uses its row type/,
	'CREATE TABLE u (a int); CREATE STATISTICS x ON (ROW(a, 1)::t) FROM u' => qr/It stores rows|uses its row type/,
	q{CREATE FUNCTION broken(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
	  CREATE INDEX ON t (broken(n));
	  CREATE OR REPLACE FUNCTION broken(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN gone(); END'} =>
	  qr/function gone\(\) does not exist/)
{
	my ($own, $others) = split / -- /, $case->key;
	my $schema = fresh_schema($session, $TABLE);

	$other->query("SET search_path = $schema");
	$session->query($own);
	$other->attempt($others) if $others;
	refuses($session, $case->key, $case->value);
	$session->query('DROP EVENT TRIGGER IF EXISTS log');
	$_->query('DISCARD TEMP') for $session, $other;
}

fresh_schema($session, $TABLE);
is($session->attempt(q{DECLARE c CURSOR FOR TABLE t; SELECT seqlocal.widen('s', dry_run => true)})->{state},
	'55006', 'a table that a cursor is reading is not emptied');

fresh_schema($session, $TABLE . 'CREATE TABLE u (id int DEFAULT nextval(\'s\'), k int) PARTITION BY LIST (k);
	CREATE TABLE leaf PARTITION OF u FOR VALUES IN (1)');
$other->query("SET search_path = ${\ $session->query('SELECT current_schema')}");
$other->query('BEGIN; TABLE u');
$session->query('SET statement_timeout = 300');
$session->attempt('ALTER TABLE u DETACH PARTITION leaf CONCURRENTLY');
$session->query('RESET statement_timeout');
$other->query('ROLLBACK');
refuses($session, 'a partition that is being detached', qr/column id of table \w+\.leaf\nIt would keep its type/);

if ($session->query('SHOW server_version_num') >= 180_000)
{
	fresh_schema($session, $TABLE . 'CREATE TABLE c () INHERITS (t); ALTER TABLE c ADD CONSTRAINT x CHECK (id > 0) NOT VALID;
		ALTER TABLE t ADD CONSTRAINT x CHECK (id > 0) NOT ENFORCED');
	refuses($session, 'a check that only a child enforces', qr/constraint x on table \w+\.c\nWhether/);
}

fresh_schema($session, "$TABLE CREATE VIEW v AS TABLE t; CREATE CAST (int AS text) WITH INOUT AS IMPLICIT");
keeps_answers($session, 'a database that casts integers to text by itself', 'SELECT count(*) FROM v' => 4);
$session->query('DROP CAST (int AS text)');

fresh_schema($session, $TABLE . 'CREATE STATISTICS x ON (1 / (n - 10)) FROM t');
like("@{ widen($session)->{notices} }", qr/01000 could not analyze table \w+\.t: division by zero/,
	'statistics that cannot be computed stop no run');

fresh_schema($session, q{CREATE SEQUENCE s MINVALUE -9 START 1; CREATE TABLE t (id int DEFAULT nextval('s'::text));
	ALTER SEQUENCE s RESTART -2});
widen($session, q{'{t.id}'});
is($session->query(q{SELECT nextval('s')}), 2_147_483_648, 'negative ids in a column that only "also" names');

# What takes more locks than the server has fails before any row is read.
fresh_schema($session, 'CREATE SEQUENCE s AS int; CREATE TABLE t (id int PRIMARY KEY DEFAULT nextval(\'s\'), k int);
	CREATE TABLE p (t int REFERENCES t, k int, body text) PARTITION BY LIST (k); CREATE INDEX ON p (t)');
my %states;
for my $count (1 .. 200)
{
	$session->query("CREATE TABLE p$count PARTITION OF p FOR VALUES IN ($count)");
	next if $count % 40 && $count != 2;
	my @states = map { $session->attempt("BEGIN; SELECT seqlocal.widen('s', dry_run => $_)")->{state} . $session->query('ROLLBACK') } qw(true false);

	$states{ join q{/}, map { $_ ? 'refused' : 'done' } @states }++;
}
is(join(q{ }, sort keys %states), 'done/done refused/refused', 'many partitions: done, or the dry run refuses');
$session->script(map { "DROP TABLE p$_" } 1 .. 200);

fresh_schema($session, "$TABLE CREATE TABLE ddl (n int); $LOG");
keeps_answers($session, 'an event trigger finds its unqualified table', 'SELECT count(*) FROM t' => 4);
cmp_ok($session->query('SELECT count(*) FROM ddl'), '>=', 4, 'and has seen the commands');
$session->query('DROP EVENT TRIGGER log');

fresh_schema($session, "$TABLE CREATE TEMP TABLE x (LIKE t INCLUDING ALL); INSERT INTO x DEFAULT VALUES");
keeps_answers($session, q{the session's own temporary table}, 'TABLE x' => '5|0');
$session->query('DISCARD TEMP');

fresh_schema($session, $TABLE . <<'SQL');
INSERT INTO t (n) SELECT g FROM generate_series(1, 40000) g;
CREATE TABLE u (a int REFERENCES t, b int REFERENCES t, note text);
INSERT INTO u SELECT id, id FROM t;
CREATE INDEX ON u (a, b);
ANALYZE t, u;
SQL
my $STATE = q{SELECT pg_stat_force_next_flush(); COMMIT; SELECT pg_stat_clear_snapshot();
	SELECT c.relfilenode, c.reltoastrelid, c.reltuples, c.relpages, n_live_tup, seq_tup_read, analyze_count
	FROM pg_class c JOIN pg_stat_user_tables ON relid = oid WHERE oid IN ('t'::regclass, 'u'::regclass) ORDER BY oid};
my $FILES = q{SELECT count(*) FROM pg_ls_dir('base/' || (SELECT oid FROM pg_database WHERE datname = 'postgres')) f};
my $before = $session->script(split(/;/, $STATE), 'CHECKPOINT', $FILES);
my $dry = $session->attempt(q{SELECT seqlocal.widen('s', dry_run => true)});
is($session->script(split(/;/, $STATE), 'CHECKPOINT', $FILES), $before, 'a dry run reads no row, and leaves files and statistics');

my %size = map { /\.(\w+) takes (.*) with its indexes, and its copy up to (.*) 0/ ? ($1 => [ $2, $3 ]) : () } @{ $dry->{notices} };
is($size{$_}[0], $session->query("SELECT pg_size_pretty(pg_total_relation_size('$_'))"), "it gives the size of $_") for qw(t u);
widen($session);
is( $session->query("SELECT pg_size_bytes('$size{$_}[1]')::float8 / pg_total_relation_size('$_') BETWEEN 1 AND 1.5"),
	't', "and enough room for the copy of $_") for qw(t u);
my ($total) = "@{ $dry->{notices} }" =~ /needs about (.*) of free disk space/;
is($session->query("SELECT pg_size_bytes('$total') > pg_total_relation_size('t') + pg_total_relation_size('u')"),
	't', 'and in all');

# SQL => the next id
my %recipe = recipes();
my $NEGATIVE = 'ALTER SEQUENCE s MINVALUE -2147483648';
for my $case (
	pairs
	$recipe{negative} =~ s/orders_id_seq/s/r => 2_147_483_648,
	"DELETE FROM t; $NEGATIVE RESTART -9" => 2_147_483_648,
	"$NEGATIVE START -100 RESTART" => 2_147_483_648,
	"$NEGATIVE INCREMENT 10 RESTART -95" => 2_147_483_655,
	"DELETE FROM t; $NEGATIVE START -100 RESTART" => -99,
	"$NEGATIVE INCREMENT -1 START -1 RESTART" => -2,
	"$NEGATIVE" => 6)
{
	fresh_schema($session, $TABLE . $case->key);
	$session->query('INSERT INTO t DEFAULT VALUES');
	widen($session);
	is($session->query('INSERT INTO t DEFAULT VALUES RETURNING id'), $case->value, 'the next id after ' . $case->key);
}

done_testing();
