# With seqlocal.follow_explicit_ids, a sequence does not issue an id that a
# statement has stored.

use strict;
use warnings;

use Dice;
use HealthReport qw(new_schema);
use List::Util qw(pairs);
use Manual qw(examples);
use PostgreSQL::Test::Utils;
use SeqlocalDraws qw(connect_to draw warm);
use SeqlocalTest qw(builtin_method methods method_settings start_node);
use Test::More;

my $ON = 'seqlocal.follow_explicit_ids';
my $DEFAULT = q{DEFAULT nextval('s')};
my $TABLE = "CREATE TABLE t (id int PRIMARY KEY $DEFAULT, k int UNIQUE)";
my $PARTED = "CREATE TABLE t (id int $DEFAULT, k int) PARTITION BY LIST (k);
	CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
	CREATE TABLE rest (k int, gone int, id int); ALTER TABLE rest DROP gone; ALTER TABLE t ATTACH PARTITION rest DEFAULT";
my $MERGE = 'MERGE INTO t USING (VALUES (50, 1)) v (id, k) ON t.k = v.k';

my $node = start_node('main', conf => method_settings());
my $session = connect_to($node);
my ($example, $turn_on) = examples('explicit-ids.md', 'Explicit ids', 2);

$session->query("CREATE SEQUENCE s; $TABLE; PREPARE seed (int) AS INSERT INTO t VALUES (\$1);
	SET plan_cache_mode = force_generic_plan; EXECUTE seed(50)");
is(draw($session, 's'), 1, 'it is off by default');
$session->query("SET $ON = on; EXECUTE seed(60)");
is(draw($session, 's'), 61, 'a cached plan learns of it');
$session->query("SET $ON = off; EXECUTE seed(70); RESET $ON");
is(draw($session, 's'), 62, 'and of its end');

is($node->safe_psql('postgres', $example), 21, q{the manual's example});
$node->safe_psql('postgres', $turn_on);
$node->poll_query_until('postgres', "SELECT current_setting('$ON')::boolean") or die 'it is not set';
is($node->safe_psql('postgres', $example =~ s/^SET .*/DROP TABLE users;/r), 21, 'also if set for the server');
$session = connect_to($node);

# Makes a schema, runs a statement, and returns its warnings and the next value.
sub after
{
	my ($setup, $sql, $input) = @_;

	new_schema($session, $setup =~ /SEQUENCE (?:NAME )?s\b(?! OWNED)/ ? $setup : "CREATE SEQUENCE s; $setup");

	my $result = $session->attempt($sql, copy => $input);

	return join "\n", $result->{message} // (), @{ $result->{details} }, draw($session, 's');
}

# Each stores 50: name => [the objects, the statement, its input]
my @stores = (
	INSERT => [ $TABLE, 'INSERT INTO t VALUES (7), (50), (-3)' ],
	'INSERT of several batches' => [ $TABLE, 'INSERT INTO t SELECT generate_series(50, -3000, -1)' ],
	UPDATE => [ "$TABLE; INSERT INTO t DEFAULT VALUES", 'UPDATE t SET id = 50' ],
	'MERGE that inserts' => [ $TABLE, "$MERGE WHEN NOT MATCHED THEN INSERT VALUES (v.id, v.k)" ],
	'MERGE that updates' => [ "$TABLE; INSERT INTO t (k) VALUES (1)", "$MERGE WHEN MATCHED THEN UPDATE SET id = v.id" ],
	'DO UPDATE' => [ "$TABLE; INSERT INTO t (k) VALUES (1)", 'INSERT INTO t (k) VALUES (1) ON CONFLICT (k) DO UPDATE SET id = 50' ],
	'only the rows that are stored' => [ "$TABLE; INSERT INTO t (k) VALUES (1)", 'INSERT INTO t VALUES (900, 1), (50, 2) ON CONFLICT DO NOTHING' ],
	'a WITH that is not read' => [ $TABLE, 'WITH w AS (INSERT INTO t VALUES (50)) SELECT 1' ],
	'a view' => [ "$TABLE; CREATE VIEW v AS SELECT k, id AS n FROM t WITH CHECK OPTION", 'INSERT INTO v (n) VALUES (50)' ],
	'a rule' => [ "$TABLE; CREATE TABLE u (n int); CREATE RULE r AS ON INSERT TO u DO INSTEAD INSERT INTO t VALUES (NEW.n)", 'INSERT INTO u VALUES (50)' ],
	'a function' => [ "$TABLE; CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'INSERT INTO t VALUES (50) RETURNING id'", 'SELECT f()' ],
	'a rollback' => [ $TABLE, 'BEGIN; INSERT INTO t VALUES (50); ROLLBACK' ],
	'a partitioned table' => [ $PARTED, 'INSERT INTO t VALUES (7, 1), (50, 2)' ],
	'a partition without the default' => [ $PARTED, 'INSERT INTO rest VALUES (900, 50)' ],
	'a row that changes partitions' => [ "$PARTED; INSERT INTO t (k) VALUES (1)", 'UPDATE t SET k = 900, id = 50' ],
	q{a partition's own sequence} => [
		"CREATE TABLE t (id serial, k int) PARTITION BY LIST (k); CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
		 CREATE TABLE rest PARTITION OF t (id $DEFAULT) DEFAULT; INSERT INTO t VALUES (50, 1)", 'UPDATE t SET id = 50, k = 2'
	],
	'a child' => [ "$TABLE; CREATE TABLE c (x int, id int NOT NULL, k int); ALTER TABLE c INHERIT t; INSERT INTO c VALUES (9, 0)", 'UPDATE t SET id = 50' ],
	identity => [ 'CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME s))', 'INSERT INTO t OVERRIDING SYSTEM VALUE VALUES (50)' ],
	'OWNED BY' => [ 'CREATE TABLE t (id int); ALTER SEQUENCE s OWNED BY t.id', 'INSERT INTO t VALUES (50), (NULL)' ],
	'a domain' => [ "CREATE DOMAIN d numeric $DEFAULT; CREATE TABLE t (id d)", q{INSERT INTO t VALUES (50.5), ('NaN')} ],
	'OWNED BY, with a null default' => [ 'CREATE TABLE t (id numeric(9) DEFAULT NULL); ALTER SEQUENCE s OWNED BY t.id', 'INSERT INTO t VALUES (50)' ],
	'rows that run through a limit' => [ "$TABLE; CREATE TABLE u (t int REFERENCES t CHECK (t < 9))", 'INSERT INTO t SELECT generate_series(1, 50)' ],
	text => [ "CREATE TABLE t (id text $DEFAULT)", q{INSERT INTO t VALUES ('9'), ('50'), ('x900')} ],
	'two columns' => [ "CREATE TABLE t (a int $DEFAULT, b int $DEFAULT)", 'INSERT INTO t VALUES (7, 50)' ],
	COPY => [ $TABLE, 'COPY t (id) FROM STDIN', "7\n50\n9\n" ],
	'COPY with WHERE' => [ $TABLE, 'COPY t (id) FROM STDIN WHERE id < 900', "900\n50\n" ],
	'COPY into partitions' => [ $PARTED, 'COPY t FROM STDIN', "7\t1\n50\t2\n" ],
	'COPY without an index' => [ "CREATE TABLE t (id text $DEFAULT)", 'COPY t FROM STDIN', join q{}, map { "$_\n" } reverse -5000 .. 50 ],
	'COPY FREEZE' => [ "CREATE TABLE t (id int $DEFAULT)", 'BEGIN; TRUNCATE t; COPY t FROM STDIN FREEZE; COMMIT', "50\n7\n" ],
	'COPY without statistics' => [ $PARTED, 'SET LOCAL track_counts = off; COPY t FROM STDIN', "50\t2\n" ],
	'COPY into a descending index' => [ "CREATE TABLE t (id int $DEFAULT); CREATE INDEX ON t (id DESC)", 'COPY t FROM STDIN', "7\n50\n\\N\n" ],);

for my $method (builtin_method(), methods('consecutive'))
{
	$session->query("SET seqlocal.default_access_method = $method");
	is(after(@{ $_->value }), 51, "$method: " . $_->key) for pairs @stores;

	is(after($TABLE, 'INSERT INTO t VALUES (1), (DEFAULT), (3), (DEFAULT)'), 5, "$method: ids and defaults in turn");
	is(after($TABLE, q{INSERT INTO t SELECT coalesce(i, nextval('s')) FROM unnest('{1, NULL, 3, NULL}'::int[]) i}),
		5, "$method: also from a query");
	is(after($TABLE, q{WITH w AS (INSERT INTO t VALUES (1) RETURNING id) INSERT INTO t SELECT nextval('s') FROM w}),
		3, "$method: also in two parts of a statement");
	is(after("CREATE SEQUENCE s INCREMENT -1; $TABLE", $_->[0], $_->[1]), -51, "$method: descending, $_->[0]")
	  for ['INSERT INTO t VALUES (-50), (-7), (9)'], [ 'COPY t (id) FROM STDIN', "-50\n-7\n9\n" ];
	is(after("CREATE SEQUENCE s INCREMENT 50; $TABLE", 'INSERT INTO t VALUES (120)'), 201, "$method: a pooled allocator");
	is(after("CREATE SEQUENCE s CACHE 20; $TABLE; INSERT INTO t DEFAULT VALUES", 'INSERT INTO t VALUES (2)') > 2,
		1, "$method: the session's own cache");
}

# Somebody else holds a block that the id lies in.
for my $method (methods('blocks'))
{
	for my $store ([q{INSERT INTO t VALUES (%d)}], [ 'COPY t (id) FROM STDIN', "%d\n" ])
	{
		my $schema = new_schema($session, "CREATE SEQUENCE s USING $method; $TABLE");
		my $holder = connect_to($node, 'seqlocal.statement_order' => 'off');
		my $id = 1 + warm($holder, "$schema.s", $method);

		$session->query($store->[0] =~ s/%d/$id/r, copy => ($store->[1] // q{}) =~ s/%d/$id/r);
		cmp_ok(draw($holder, "$schema.s"), '>', $id, "$method: a block is void after $store->[0]");
	}
}
$session->query('RESET seqlocal.default_access_method');

my $WIDE = "CREATE TABLE t (id bigint PRIMARY KEY $DEFAULT)";
my $OLD_ROWS = "SET LOCAL $ON = off; INSERT INTO t (id) SELECT generate_series";

# name => [the objects, the ids, the reason, the next value]
for my $case (
	pairs
	'past a foreign key' => [ "$WIDE; CREATE TABLE u (t int REFERENCES t)", '7 9999999999 50', 'beyond 2147483647, .* column \w+\.u\.t', 51 ],
	'past MAXVALUE' => [ "CREATE SEQUENCE s MAXVALUE 100; $WIDE", '101', 'beyond 100, .* MAXVALUE', 1 ],
	'a placeholder' => [ $TABLE, '50 2147483646 2147483647', 'too few values up to 2147483647', 51 ],
	'an old id of a sequence that was set back' =>
	  [ "$TABLE; ALTER SEQUENCE s MINVALUE -1000 RESTART -1000", '-900 5', 'beyond 0, .* START', -899 ],
	'among older rows' => [ "CREATE SEQUENCE s MAXVALUE 3000; $TABLE; $OLD_ROWS(2001, 2900)", '2000', 'Other rows lie beyond', 1 ],
	q{a stranger's table} => [ "$TABLE; ALTER TABLE t OWNER TO pg_monitor", '50', 'owner may not set', 1 ])
{
	my ($setup, $ids, $reason, $next) = @{ $case->value };
	my $expected = qr/\A[^\n]*$reason[^\n]*\n$next\z/;

	like(after($setup, 'INSERT INTO t (id) VALUES (' . ($ids =~ s/ /), (/gr) . ')'), $expected, $case->key . ': INSERT warns');
	like(after($setup, 'COPY t (id) FROM STDIN', "$ids\n" =~ s/ /\n/gr), $expected, $case->key . ': COPY warns');
}
is(after("$TABLE; $OLD_ROWS(2147483647, 2147483647)", 'COPY t (id) FROM STDIN', "50\n"), 51, 'an old placeholder gets no new warning');
is(after("$TABLE; $OLD_ROWS(60, 900)", 'INSERT INTO t VALUES (50)'), 901, 'older rows are passed if that gains room');
is(after("$TABLE; $OLD_ROWS(2140000000, 2140000000)", 'INSERT INTO t VALUES (50)'), 51, 'and not if that loses room');
is( after(
		"$TABLE; CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'INSERT INTO t VALUES (50), (50) RETURNING id';
		 CREATE FUNCTION g() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 1; END'",
		q{DO $$ DECLARE x int; BEGIN BEGIN x := f(); EXCEPTION WHEN unique_violation THEN END; PERFORM g() FROM pg_am; END $$}),
	1, 'the ids of a statement that failed are forgotten');
like(after("$WIDE; CREATE TABLE u (t smallint REFERENCES t)", 'COPY t FROM STDIN', join q{}, map { "$_\n" } 1 .. 40_000),
	qr/\A40001\z/, 'rows that run through a limit are passed, in whichever order they are found');
like(
	after(
		"CREATE TABLE t (id int PRIMARY KEY $DEFAULT); CREATE TABLE u (t smallint REFERENCES t)",
		'INSERT INTO t SELECT g FROM (SELECT generate_series(1, 40000) UNION SELECT 2147483647) v (g) ORDER BY md5(g::text)'),
	qr/\A[^\n]*too few values[^\n]*\n40001\z/, 'also among a placeholder, which alone gets a warning');
is( after(
		"CREATE TABLE t (id int PRIMARY KEY $DEFAULT); CREATE TABLE u (t smallint REFERENCES t)",
		'COPY t FROM STDIN', join q{}, map { "$_\n" } Dice->new(1)->shuffle(1 .. 40_000)),
	40_001, 'and in a shuffled COPY');
is( after(
		"CREATE TABLE t (id int PRIMARY KEY $DEFAULT) PARTITION BY HASH (id);"
		  . join(q{}, map { "CREATE TABLE t$_ PARTITION OF t FOR VALUES WITH (MODULUS 4, REMAINDER $_);" } 0 .. 3)
		  . 'CREATE TABLE u (t smallint REFERENCES t)',
		'INSERT INTO t SELECT generate_series(1, 33000)'),
	33_001, 'and among partitions');
is(after($TABLE, 'INSERT INTO t VALUES (2000000000)'), 2_000_000_001, 'a large id is no placeholder');
is( after(
		"$TABLE; CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.id := NEW.id * 7919; RETURN NEW; END';
		 CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f();
		 CREATE TABLE archive (LIKE t INCLUDING ALL)", 'INSERT INTO t VALUES (50); INSERT INTO archive TABLE t'),
	1, 'a scrambled id is not followed, not even in a copy of its table');

is( after(
		"$TABLE; CREATE FUNCTION g(int) RETURNS void LANGUAGE sql AS 'UPDATE t SET id = id * 1000 WHERE id = \$1';
		 CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM g(NEW.id); RETURN NULL; END';
		 CREATE TRIGGER x AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()", 'INSERT INTO t DEFAULT VALUES'),
	2, 'nor one that is scrambled afterwards');
is( after(
		"CREATE TABLE t (id int PRIMARY KEY); ALTER SEQUENCE s OWNED BY t.id;
		 CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS \$\$BEGIN NEW.id := coalesce(NEW.id, nextval('s')); RETURN NEW; END\$\$;
		 CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()", 'INSERT INTO t VALUES (1), (NULL)'),
	3, 'a trigger that draws for a null passes over the id before');

is( after(
		"$TABLE; $OLD_ROWS(2000000000, 2000000000);
		 CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE t SET k = 1 WHERE id > 900; RETURN NEW; END';
		 CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
		'COPY t (id) FROM STDIN', join q{}, map { "$_\n" } 1 .. 50),
	51, q{an old row that a COPY's trigger updates is not taken for a new one});

# A series that starts anew each year, and an old row that is saved as a whole
for my $layout (
	"CREATE TABLE t (id int $DEFAULT, k int UNIQUE)",
	"CREATE TABLE t (id int $DEFAULT, k int UNIQUE) PARTITION BY LIST (k); CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
	 CREATE TABLE rest (k int, id int); ALTER TABLE t ATTACH PARTITION rest DEFAULT")
{
	my $setup = "$layout; INSERT INTO t VALUES (50, 1); ALTER SEQUENCE s RESTART";

	is(after("CREATE SEQUENCE s; $setup", $_), 1, "an id that stays moves nothing: $_")
	  for 'UPDATE t SET id = 50, k = 1', 'UPDATE t SET id = 50, k = 2', "$MERGE WHEN MATCHED THEN UPDATE SET id = v.id",
	  'INSERT INTO t VALUES (50, 1) ON CONFLICT (k) DO UPDATE SET id = excluded.id',
	  'WITH w AS (UPDATE t SET id = 50) SELECT';
	is(after("CREATE SEQUENCE s; $setup", 'INSERT INTO t VALUES (50, 1), (50, 2) ON CONFLICT (k) DO UPDATE SET id = excluded.id'),
		51, 'but the same id in a new row does');
}

# What is remembered goes out of date.
my $other = connect_to($node);

for my $case (
	pairs
	'OWNED BY' => [ 'CREATE TABLE t (id int)', 'ALTER SEQUENCE s OWNED BY t.id' ],
	q{a domain's default} => [ 'CREATE DOMAIN d int; CREATE TABLE t (id d)', "ALTER DOMAIN d SET $DEFAULT" ],
	q{a parent's default} => [
		'CREATE TABLE p (id int) PARTITION BY RANGE (id); CREATE TABLE t PARTITION OF p DEFAULT',
		"ALTER TABLE ONLY p ALTER id SET $DEFAULT"
	])
{
	my ($setup, $tie) = @{ $case->value };
	my $name = new_schema($session,
		"CREATE SEQUENCE s; $setup; SET plan_cache_mode = force_generic_plan; DEALLOCATE ALL; PREPARE seed (int) AS INSERT INTO t VALUES (\$1)");

	$session->query('EXECUTE seed(10)');
	$other->query("SET search_path = $name; $tie");
	$session->query('EXECUTE seed(20)');
	is(draw($session, 's'), 21, 'a new tie by ' . $case->key);
}

my $schema = new_schema($session, "CREATE SEQUENCE s; $WIDE; INSERT INTO t VALUES (21)");

$other->query("SET search_path = $schema");
$other->query('CREATE TABLE u (t smallint REFERENCES t)');
$session->query('INSERT INTO t VALUES (40000)');
is(draw($session, 's'), 22, 'a new limit');
$other->query('DROP TABLE u');
$session->query('INSERT INTO t VALUES (40001)');
is($session->query(q{SELECT currval('s'), nextval('s')}), '22|40002', 'a limit that is gone; currval stays');

$session->query("CREATE ROLE app LOGIN; GRANT USAGE ON SCHEMA $schema TO app; GRANT INSERT ON t TO app;
	ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t FOR INSERT WITH CHECK (true);
	REVOKE ALL ON ALL FUNCTIONS IN SCHEMA seqlocal_internal FROM PUBLIC");
my $app = connect_to($node, user => 'app', search_path => $schema);

$app->query('INSERT INTO t VALUES (50000)');
is(draw($session, 's'), 50_001, 'the writer needs no privilege but INSERT');
is($app->attempt("SET $ON = off")->{state}, '42501', 'and cannot change the setting');
is($app->attempt(q{SELECT seqlocal_internal.routed_id('t'::regclass, id) FROM (VALUES (60000::bigint), (1)) v (id)})->{state}, '0A000', 'nor report an id');
is(draw($session, 's'), 50_002, 'which would have moved it');

# As a REVOKE without the library would leave it
my $ROUTING = q{FROM seqlocal.status() WHERE feature = 'routing'};

$session->query(q{UPDATE pg_proc SET proacl = ARRAY[makeaclitem(proowner, proowner, 'EXECUTE', false)] WHERE proname = 'routed_id'});
is($session->query("SELECT available $ROUTING"), 'f', 'status says when plans cannot report their ids');
$session->query($session->query("SELECT cure $ROUTING"));
is($session->query("SELECT available $ROUTING"), 't', 'and has the cure');

$_->query('BEGIN ISOLATION LEVEL SERIALIZABLE') for $session, $other;
$session->query('INSERT INTO t VALUES (60000)');
$other->query('INSERT INTO t VALUES (60100)');
$session->query('COPY t FROM STDIN', copy => "60200\n");
is(join(q{}, map { $_->attempt('COMMIT')->{state} } $session, $other), q{}, 'serializable writers do not conflict');

$session->query('CREATE TEMP TABLE staging (LIKE t INCLUDING DEFAULTS, own serial); INSERT INTO staging VALUES (70000, 50)');
is($session->query(q{SELECT nextval('s'), nextval('staging_own_seq')}), '60201|51', 'a temporary table moves only its own sequence');

# An upsert would give the colliding ids back, and lose the new rows for ever.
new_schema($session, "CREATE SEQUENCE s USING ordered; $TABLE; INSERT INTO t VALUES (1, 1), (3, 3)");
is( $session->query(
		'SET LOCAL seqlocal.reuse_on_conflict = on;
		 INSERT INTO t (k) VALUES (1), (3), (5), (6) ON CONFLICT DO NOTHING RETURNING id, k'),
	"4|5\n5|6", 'with reuse_on_conflict, both new rows arrive');

my $node_id = $session->query('SHOW seqlocal.node_id');
my $FUTURE = q{seqlocal.snowflake_floor(now() + '1 hour')};

new_schema($session, "CREATE SEQUENCE s USING snowflake; $WIDE; INSERT INTO t VALUES ($FUTURE + $node_id + 1)");
is($session->query(q{SELECT nextval('s') < max(id) FROM t}), 't', q{snowflake: another node's id is not followed});
$session->query("INSERT INTO t VALUES ($FUTURE + 4096 + $node_id)");
is($session->query(q{SELECT nextval('s') - max(id) FROM t}), 1024, 'snowflake: its own is');

new_schema($session, "CREATE SEQUENCE s USING gapless; $TABLE; INSERT INTO t VALUES (1), (2)");
is($session->query('INSERT INTO t DEFAULT VALUES RETURNING id'), 3, 'gapless goes on as without it');

$session->query(
	"CREATE EXTENSION postgres_fdw SCHEMA public; CREATE TABLE public.far (id int, k int);
	 CREATE SERVER self FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '${\ $node->host}', port '${\ $node->port}', dbname 'postgres');
	 CREATE USER MAPPING FOR CURRENT_USER SERVER self");
my $FOREIGN = "TRUNCATE public.far; CREATE TABLE t (id int $DEFAULT, k int) PARTITION BY LIST (k);
	CREATE FOREIGN TABLE f PARTITION OF t DEFAULT SERVER self OPTIONS (schema_name 'public', table_name 'far')";
is(after($FOREIGN, 'INSERT INTO t VALUES (50, 1)'), 51, 'a foreign partition');
is(after($FOREIGN, 'COPY t FROM STDIN', "50\t1\n"), 51, 'COPY into one');
for my $log ('(id serial, k int)', 'PARTITION OF t FOR VALUES IN (0)')
{
	is( after(
			"$FOREIGN; CREATE TABLE log $log;
			 CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO log (k) VALUES (0); RETURN NULL; END';
			 CREATE TRIGGER log AFTER INSERT ON t EXECUTE FUNCTION log()",
			'COPY t FROM STDIN', "50\t1\n"),
		51, "a trigger's rows in a table $log are not taken for those");
}

# The time must not depend on the size of a table without an index.
$schema = new_schema($session, "CREATE SEQUENCE s; CREATE TABLE t (id int $DEFAULT); INSERT INTO t SELECT FROM generate_series(1, 100000)");
my $FETCHED = q{SELECT pg_stat_get_xact_blocks_fetched('t'::regclass)};
my $before = $session->query("BEGIN; $FETCHED");

$session->query('COPY t FROM STDIN', copy => "200000\n");
cmp_ok($session->query("INSERT INTO t VALUES (200001); $FETCHED; COMMIT") - $before, '<', 20, 'a large table is not scanned');

$session->query("INSERT INTO t VALUES ($_)") for 200_002 .. 200_100;
$node->stop('immediate');
$node->start;
cmp_ok(draw(connect_to($node, search_path => $schema), 's'), '>', 200_100, 'moves survive a crash');

done_testing();
