# Views, policies, checks, indexes and keys give the same answers after widen, or
# it refuses and names what would differ.

use strict;
use warnings;

use List::Util qw(pairs);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;
use Widening qw($TABLE fresh_schema answers widen keeps_answers refuses);

my $node = start_node('main');
my $session = connect_to($node);

$session->query('CREATE EXTENSION citext; CREATE EXTENSION tablefunc; CREATE ROLE reader');

my $CITEXT = $TABLE . q{
	ALTER TABLE t ADD state citext, ADD email citext;
	UPDATE t SET state = (ARRAY['open', 'SECRET', 'Secret', NULL])[id],
	             email = (ARRAY['a@x', 'B@X', 'NONE', 'None'])[id];};

my $schema = fresh_schema($session, $CITEXT . <<'SQL');
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY p ON t USING (id > 0 AND state IS DISTINCT FROM 'secret');
CREATE TABLE people (email citext, name text);
INSERT INTO people VALUES ('A@X', 'Ann'), ('b@x', 'Bob');
CREATE VIEW named AS SELECT id, name FROM t JOIN people USING (email);
CREATE VIEW kinds AS SELECT id, CASE state WHEN 'secret' THEN 's' ELSE 'o' END FROM t;
ALTER TABLE t ADD CHECK (id < 100 OR NULLIF(email, 'none') IS NOT NULL),
  ADD known boolean GENERATED ALWAYS AS (id > 0 AND email IS DISTINCT FROM 'none') STORED;
CREATE UNIQUE INDEX ON t ((id / 1000), NULLIF(email, 'none'));
GRANT SELECT ON t TO reader;
SQL
$session->query("GRANT USAGE ON SCHEMA $schema TO reader");
keeps_answers(
	$session, 'operators that cannot be printed with their schema',
	'SET LOCAL ROLE reader; SELECT id FROM t ORDER BY id' => '1 4',
	'TABLE named ORDER BY id' => '1|Ann 2|Bob',
	'TABLE kinds ORDER BY id' => '1|o 2|s 3|s 4|o',
	q{INSERT INTO t (id, email) VALUES (100, 'NONE')} => 'error 23514',
	q{INSERT INTO t (id, email) VALUES (5, 'NONE') RETURNING known} => 'f',
	q{INSERT INTO t (id, email) VALUES (5, 'A@X')} => 'error 23505');

# Since version 17 the server builds an index under an empty path, but maintains
# it under the session's.  So the rows come after the index.
for my $body (q{plpgsql AS 'BEGIN RETURN $1 = ''secret''; END'}, q{sql AS 'SELECT $1 = ''secret'''})
{
	fresh_schema($session, <<"SQL");
CREATE SEQUENCE s AS int;
CREATE TABLE t (id int PRIMARY KEY DEFAULT nextval('s'), n int, state citext);
CREATE FUNCTION hidden(citext) RETURNS boolean IMMUTABLE PARALLEL SAFE LANGUAGE $body;
CREATE INDEX partial ON t (id) WHERE hidden(state);
CREATE UNIQUE INDEX untouched ON t (n) WHERE hidden(state);
SQL
	my $path = $session->query('SHOW search_path');
	my $SCAN = 'SET LOCAL enable_seqscan = off; SELECT id FROM t WHERE hidden(state) ORDER BY id';

	$session = connect_to($node, search_path => $path);
	$session->query(q{INSERT INTO t (n, state) VALUES (1, 'open'), (2, 'SECRET'), (3, 'secret')});
	my $migration = connect_to($node, search_path => q{});

	$migration->query('SET min_parallel_table_scan_size = 0; SET maintenance_work_mem = \'256MB\';'
		  . "SELECT seqlocal.widen('${\ ($path =~ s/,.*//r)}.s')");
	is_deeply(
		answers($session, $SCAN, q{INSERT INTO t (n, state) VALUES (2, 'Secret')}),
		[ '2 3', 'error 23505' ],
		"the predicate of an index goes by the path: $body");
	$migration->query("SET search_path = $path; SET enable_seqscan = off");
	like($migration->query('EXPLAIN SELECT n FROM t WHERE hidden(state) AND n = 2'),
		qr/Scan using (?:partial|untouched)/, 'and the session that widened can use the index');
}

fresh_schema($session, $TABLE . <<'SQL');
CREATE TABLE u (t smallint REFERENCES t, v varchar(5));
INSERT INTO u VALUES (1, 'a'), (3, 'c');
CREATE VIEW twins AS SELECT id / 3 AS a, -id % 3 AS b, id & 6 AS c, abs(id), id::float8 / 8 AS d,
  coalesce(id, 0) AS e, id::text || 'x' AS f FROM t WHERE id IN (2, 4);
CREATE VIEW sums AS SELECT sum(id::bigint), avg(id), max(id), array_agg(id ORDER BY id) FROM t;
CREATE FUNCTION put(numeric) RETURNS void BEGIN ATOMIC INSERT INTO t VALUES ($1); END;
CREATE VIEW casts AS SELECT t + 1 FROM u WHERE v IN ('a', 'b') AND t::numeric = ANY (ARRAY[1, 2]::numeric[]);
SQL
keeps_answers(
	$session, 'bigint twins',
	'TABLE twins ORDER BY abs' => '0|-2|2|2|0.25|2|2x 1|-1|4|4|0.5|4|4x',
	'TABLE sums' => '10|2.5000000000000000|4|{1,2,3,4}',
	'SELECT FROM put(8.5); SELECT max(id) FROM t' => ' 9',
	'TABLE casts' => 2);

fresh_schema($session, $TABLE . <<'SQL');
CREATE TABLE u (LIKE t, FOREIGN KEY (id) REFERENCES t);
INSERT INTO u VALUES (1, 10), (2, 0);
CREATE VIEW walk AS WITH RECURSIVE r AS (SELECT id FROM u UNION ALL SELECT t.id FROM t JOIN r USING (id))
  CYCLE id SET seen USING path SELECT count(*) FROM r;
CREATE VIEW nested AS SELECT jsonb_agg(x ORDER BY id) FROM (
  SELECT id, id + 1 FROM t JOIN u USING (id) GROUP BY id UNION SELECT g, 0 AS other FROM generate_series(8, 8) g) x;
CREATE VIEW changed AS SELECT id FROM t JOIN u USING (id) WHERE t IS DISTINCT FROM u;
CREATE VIEW shown AS SELECT to_jsonb(t), (jsonb_populate_record(NULL::t, '{"id": 9}')).id FROM t WHERE n = 10;
CREATE TRIGGER g BEFORE UPDATE ON t FOR EACH ROW WHEN (OLD.* = NEW.*)
  EXECUTE FUNCTION suppress_redundant_updates_trigger();
SQL
keeps_answers(
	$session, 'whole rows whose types change alike',
	'TABLE changed' => 2,
	'TABLE nested' => '[{"id": 1, "?column?": 2}, {"id": 2, "?column?": 3}, {"id": 8, "?column?": 0}]',
	'TABLE walk' => 4,
	'TABLE shown' => '{"n": 10, "id": 1}|9',
	'UPDATE t SET n = 20 WHERE id < 3 RETURNING id' => 1);

my $NARROW = q{CREATE FUNCTION f(int) RETURNS text LANGUAGE sql AS 'SELECT ''int''';};
for my $case (
	pairs
	'CREATE VIEW v AS SELECT sum(id) / count(*) FROM t' =>
	  qr{view \w+\.v\nIt would use operator pg_catalog\./\(numeric,numeric\) in place of .*/\(bigint},
	"$NARROW CREATE FUNCTION f(numeric) RETURNS text RETURN 'numeric'; CREATE VIEW v AS SELECT f(id) FROM t" =>
	  qr/function \w+\.f\(numeric\) in place of function \w+\.f\(integer\)/,
	"$NARROW CREATE FUNCTION f(bigint) RETURNS text LANGUAGE sql STRICT AS 'SELECT ''int''';
	 CREATE POLICY p ON t USING (f(id) = 'int')" =>
	  qr/policy p .*f\(bigint\) in place.*reviewed => ARRAY\['\w+\.f\(bigint\)'\]/s,
	'ALTER TABLE t ADD CONSTRAINT c CHECK (id << 31 <> 1)' => qr/constraint c .*operator pg_catalog\.<</s,
	'CREATE INDEX i ON t (to_hex(-id))' => qr/index \w+\.i\n.*to_hex\(bigint\)/,
	'ALTER TABLE t ADD g text GENERATED ALWAYS AS (to_hex(-id)) STORED' => qr/column g .*to_hex\(bigint\)/s,
	'CREATE VIEW v AS SELECT sum(id) FROM t' => qr/sum\(bigint\) in place of/,
	'CREATE VIEW v AS SELECT id::oid FROM t' => qr/cast by function pg_catalog\.oid\(bigint\)/,
	'CREATE VIEW v AS SELECT (id, n) = ANY (ARRAY[(1, 10)]) FROM t' => qr/=\(.*record.*\) a row with other/,
	'CREATE TABLE u (LIKE t); CREATE POLICY p ON u USING (EXISTS (SELECT FROM t WHERE t = u))' =>
	  qr/policy p .*a row with other/s,
	'CREATE TABLE u (LIKE t); CREATE VIEW w AS SELECT t AS r FROM t; CREATE VIEW v AS SELECT r = u FROM w, u' =>
	  qr/view \w+\.v\n.*a row with other/,
	'CREATE VIEW v AS SELECT a = b FROM (SELECT id FROM t) a, (SELECT n FROM t) b' => qr/a row with other/,
	'CREATE VIEW v AS SELECT count(*) FROM (SELECT ROW(id) FROM t UNION SELECT ROW(n) FROM t) u' =>
	  qr/a row with other/,
	'CREATE VIEW v AS SELECT x.* FROM (SELECT array_agg(ROW(id)) FROM t) a (r), unnest(r) x (i int)' =>
	  qr/unnest\(.*\) a row with other/,
	q{CREATE VIEW v AS SELECT * FROM ts_stat('Select to_tsvector(to_hex(id)) From t')} => qr/hand a query to function ts_stat/,
	'CREATE VIEW v AS SELECT n FROM t ORDER BY CASE WHEN n > 20 THEN (id, n) ELSE (n, n) END' => qr/a row with other/,
	'CREATE VIEW v AS SELECT array_position(ARRAY[(1, 10)], (id, n)) FROM t' => qr/a row with other/,
	q{CREATE VIEW v AS TABLE t; CREATE TABLE jobs (r regclass); INSERT INTO jobs VALUES ('t'), (NULL), ('v')} =>
	  qr/column r of table \w+\.jobs\nIt holds the OID of view/,
	'CREATE VIEW v AS WITH RECURSIVE r AS (SELECT id FROM t UNION ALL SELECT n FROM t JOIN r USING (id))
	 CYCLE id SET seen USING path SELECT id FROM r' => qr/a row with other/,
	'CREATE VIEW v AS SELECT to_jsonb(x) FROM (SELECT *, 0 AS n FROM t) x' => qr/other names/,
	'CREATE VIEW v AS WITH x AS (SELECT max(id), max(n) FROM t) SELECT to_jsonb(x) FROM x' => qr/other names/,
	'CREATE TABLE u (k int); CREATE VIEW v AS SELECT to_jsonb(j) FROM (t JOIN u ON k = id) j; ALTER TABLE t ADD z int' =>
	  qr/other names/,
	'CREATE TABLE u (n int); CREATE VIEW v AS SELECT to_jsonb(j) FROM (t JOIN u USING (n)) j' => qr/whole row of a join/,
	'CREATE VIEW v AS SELECT to_json(j) FROM t a JOIN t b USING (id) AS j' => qr/other names/,
	'CREATE FUNCTION g() RETURNS record BEGIN ATOMIC SELECT ROW(id, n) FROM t; END' => qr/Its callers say/,
	q{CREATE FUNCTION g(r record) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RETURN to_hex(r.id) > ''''; END';
	  ALTER TABLE t ADD CONSTRAINT c CHECK (g(t))} => qr/constraint c .*g\(.*record\) other types/s,
	q{CREATE VIEW v AS SELECT * FROM crosstab('SELECT id, 1, n FROM t') x (id int, n int)} =>
	  qr/view \w+\.v\nIt may hand a query to function public\.crosstab/,
	q{CREATE FUNCTION g(anyelement) RETURNS text LANGUAGE sql AS 'SELECT to_hex(-$1)';
	  CREATE VIEW v AS SELECT g(id) FROM t} => qr/g\(.*anyelement\) other types/,
	'CREATE VIEW v AS SELECT id << 31 FROM t; CREATE VIEW w AS SELECT id::smallint FROM t' =>
	  qr/, and 1 more\n(?=.*view \w+\.v: It would use)(?=.*view \w+\.w: It would cast)/s)
{
	fresh_schema($session, $TABLE . $case->key);
	refuses($session, $case->key, qr/\A0A000\n.*${\ $case->value}/s);
}

fresh_schema($session,
	"$TABLE $NARROW CREATE FUNCTION f(bigint) RETURNS text RETURN 'int'; CREATE VIEW v AS SELECT f(id) FROM t");
is(widen($session, q{reviewed => '{f(bigint)}'})->{error}, q{}, 'an overload that was reviewed is a twin');

fresh_schema($session, $TABLE . <<'SQL');
CREATE FUNCTION rate() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 2; END';
ALTER TABLE t ADD CHECK (id * rate() < 9), ADD fixed int DEFAULT 7, ADD gone text,
  ADD g text GENERATED ALWAYS AS ((id * rate())::text) STORED;
ALTER TABLE t DROP gone;
CREATE TABLE late (t int REFERENCES t, big bigint REFERENCES t);
INSERT INTO late VALUES (1, 2);
ALTER TABLE late ADD added int DEFAULT 3 REFERENCES t;
CREATE TABLE wide (t bigint REFERENCES t);
INSERT INTO wide VALUES (4);
CREATE MATERIALIZED VIEW m AS SELECT array_agg(id ORDER BY id), sum(id::bigint), max(id), min(n) FROM t;
CREATE UNIQUE INDEX ON m (max);
UPDATE t SET n = 0;
CREATE OR REPLACE FUNCTION rate() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 3; END';
SQL
keeps_answers(
	$session, 'stored values are carried over, and not checked again',
	'SELECT g, fixed FROM t ORDER BY id' => '2|7 4|7 6|7 8|7',
	'TABLE late' => '1|2|3',
	'DELETE FROM t WHERE id = 4' => 'error 23503',
	'SET LOCAL enable_seqscan = off; SELECT * FROM m WHERE max = 4' => '{1,2,3,4}|10|4|10',
	'REFRESH MATERIALIZED VIEW CONCURRENTLY m; SELECT min FROM m' => 0,
	q{SELECT bool_and(convalidated) FROM pg_constraint WHERE confrelid = 't'::regclass} => 't');

fresh_schema($session, $TABLE . <<'SQL');
CREATE TABLE u (t int REFERENCES t, n int, label text);
INSERT INTO u VALUES (1, 10, 'ten');
CREATE FUNCTION label(int) RETURNS text IMMUTABLE RETURN (SELECT label FROM u WHERE n = $1);
CREATE INDEX ON t (label(n));
SQL
keeps_answers($session, 'the function of an index reads a table that is copied later',
	q{SET LOCAL enable_seqscan = off; SELECT id FROM t WHERE label(n) = 'ten'} => 1);

fresh_schema($session, $TABLE . <<'SQL');
CREATE FUNCTION half(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 / 2';
CREATE UNIQUE INDEX ON t (half(n));
SQL
is( $session->attempt(q{SELECT seqlocal.widen('s'); INSERT INTO t (n) VALUES (10) ON CONFLICT (half(n)) DO NOTHING})
	  ->{tags}[-1],
	'INSERT 0 0', 'the same transaction can name an index by its inlined function');

$session->query('CREATE ROLE author');
fresh_schema($session, $TABLE . <<'SQL');
CREATE FUNCTION helper(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
CREATE FUNCTION key(int) RETURNS int IMMUTABLE LANGUAGE plpgsql SET search_path FROM CURRENT
  AS 'BEGIN RETURN helper($1); END';
ALTER FUNCTION helper OWNER TO author;
CREATE INDEX ON t (key(n));
SQL
refuses($session, q{an index that calls a lesser role's function indirectly}, qr/\A42501\n.*helper\(integer\) would run/);
is(widen($session, q{reviewed => '{helper(int)}'})->{error}, q{}, 'until that is reviewed');

fresh_schema($session, <<'SQL');
CREATE SEQUENCE s AS int;
CREATE TABLE t (id int DEFAULT nextval('s'), k int, PRIMARY KEY (id, k)) PARTITION BY LIST (k);
CREATE TABLE leaf PARTITION OF t DEFAULT;
CREATE TABLE u (id int, k int, FOREIGN KEY (id, k) REFERENCES t ON DELETE CASCADE);
INSERT INTO t VALUES (1, 1); INSERT INTO u VALUES (1, 1);
ALTER TABLE leaf DISABLE TRIGGER ALL;
SQL
keeps_answers($session, 'a key that is disabled for one partition', 'DELETE FROM t; TABLE u' => '1|1');

# The row of "part" must go by the older key before the newer one looks for it.
for my $keys ([qw(id code)], [qw(code id)])
{
	my ($cascades, $restricts) = @{$keys};

	fresh_schema($session, <<"SQL");
$TABLE
ALTER TABLE t ADD code text UNIQUE;
UPDATE t SET code = id;
CREATE TABLE part (id int, code text, k int) PARTITION BY LIST (k);
CREATE TABLE leaf PARTITION OF part DEFAULT;
ALTER TABLE part ADD FOREIGN KEY ($cascades) REFERENCES t ($cascades) ON DELETE CASCADE;
ALTER TABLE part ADD FOREIGN KEY ($restricts) REFERENCES t ($restricts);
CREATE TABLE other (id int, code text);
ALTER TABLE other ADD FOREIGN KEY ($restricts) REFERENCES t ($restricts);
ALTER TABLE other ADD FOREIGN KEY ($cascades) REFERENCES t ($cascades) ON DELETE CASCADE;
INSERT INTO part VALUES (1, 1); INSERT INTO other VALUES (2, 2);
SQL
	keeps_answers(
		$session, "keys fire in their order, when $cascades cascades",
		'DELETE FROM t WHERE id = 1; SELECT count(*) FROM part' => 0,
		'DELETE FROM t WHERE id = 2' => 'error 23503');
}

done_testing();
