# health finds each problem and no other, and each cure can be pasted.

use strict;
use warnings;

use HealthReport qw(new_schema finds cured healthy);
use List::Util qw(pairs);
use SeqlocalDraws qw(connect_to draw);
use SeqlocalTest qw(builtin_method methods method_settings start_node);
use Test::More;

my $DEFAULT = q{DEFAULT nextval('s')};

my $FED = "CREATE TABLE fed (id bigint PRIMARY KEY $DEFAULT)";

my $node = start_node('main', conf => method_settings());
my $session = connect_to($node);

is($session->query('SELECT * FROM seqlocal.health()'),
	q{}, 'a new database is healthy');

# name => [SQL, problem, detail]
my @curable = (
	'behind, with odd names' => [
		q{CREATE TABLE "it's" ("A b" serial); INSERT INTO "it's" VALUES (50)},
		q{"it's_A b_seq" behind_column},
		qr/next value is 1, but column s\d+\."it's"\."A b" already holds 50/
	],
	'behind the furthest of three columns, descending' => [
		"CREATE SEQUENCE s INCREMENT -1;
		 CREATE TABLE t (a int $DEFAULT, b int $DEFAULT, c int $DEFAULT);
		 INSERT INTO t VALUES (5, -50, -20)",
		's behind_column', qr/t\.b already holds -50/
	],
	'behind on its own residue' => [
		"CREATE SEQUENCE s START 3 INCREMENT 8; CREATE TABLE t (id int $DEFAULT);
		 INSERT INTO t VALUES (19), (900)",
		's behind_column', qr/holds 19/
	],
	'cycling, behind a unique column' => [
		"CREATE SEQUENCE s MAXVALUE 99 CYCLE; CREATE TABLE t (id int UNIQUE $DEFAULT);
		 INSERT INTO t VALUES (50); SELECT setval('s', 3)",
		's behind_column', qr/holds 50/
	],
	'an integer column on a bigint sequence' => [
		"CREATE SEQUENCE s; CREATE TABLE t (id int $DEFAULT);
		 SELECT setval('s', 2140000000)",
		's nearly_exhausted',
		qr/99\.65% of the range of column s\d+\.t\.id, which ends at 2147483647/
	],
	'a cast in the default of a wide column' => [
		"CREATE SEQUENCE s; CREATE TABLE t (id bigint ${DEFAULT}::int);
		 SELECT setval('s', 2140000000)",
		's nearly_exhausted', qr/t\.id, which ends at 2147483647/
	],
	'just over 75%' => [
		"CREATE SEQUENCE s MAXVALUE 100; $FED; SELECT setval('s', 76)",
		's nearly_exhausted', qr/76\.00% of the range of the sequence/
	],
	'serial, restarted near its end' => [
		'CREATE TABLE t (id serial); ALTER SEQUENCE t_id_seq RESTART 2000000000',
		't_id_seq nearly_exhausted', qr/93\.13%/
	],
	'identity, used up' => [
		q{CREATE TABLE t (id smallint GENERATED ALWAYS AS IDENTITY);
		  SELECT setval('t_id_seq', 32767)},
		't_id_seq nearly_exhausted', qr/100\.00%/
	],
	'descending' => [
		"CREATE SEQUENCE s AS int INCREMENT -1; CREATE TABLE t (id int $DEFAULT);
		 SELECT setval('s', -2000000000)",
		's nearly_exhausted', qr/93\.13% .* ends at -2147483648/
	],
	'foreign keys, two deep' => [
		q{CREATE TABLE t (id bigserial PRIMARY KEY);
		  CREATE TABLE u (t int PRIMARY KEY REFERENCES t);
		  CREATE TABLE v (u smallint REFERENCES u);
		  SELECT setval('t_id_seq', 2000000000)},
		't_id_seq nearly_exhausted', qr/100\.00% of the range of column s\d+\.v\.u,/
	],
	'partitions' => [
		q{CREATE TABLE t (id serial, k int) PARTITION BY LIST (k);
		  CREATE TABLE leaf PARTITION OF t DEFAULT;
		  SELECT setval('t_id_seq', 2000000000)},
		't_id_seq nearly_exhausted', qr/93\.13%/
	],
	'a cycle wider than its column' => [
		"CREATE SEQUENCE s AS int CYCLE; CREATE TABLE t (id smallint $DEFAULT);
		 SELECT setval('s', 30000)",
		's nearly_exhausted', qr/ends at 32767/
	],
	'an old-style default' => [
		q{CREATE SEQUENCE s; CREATE TABLE t (id int DEFAULT nextval('s'::text))},
		's not_checked', qr/default of column s\d+\.t\.id .* by name/
	],
	'an old-style default of a domain' => [
		q{CREATE SEQUENCE "S'"; CREATE DOMAIN d int DEFAULT nextval('"S''"'::text);
		  CREATE TABLE t (id d)},
		q{"S'" not_checked}, qr/default of domain s\d+\.d /
	],);

# name => SQL
my @healthy = (
	'a table that is up to date' => 'CREATE TABLE t (id serial);
		INSERT INTO t SELECT FROM generate_series(1, 3000)',
	'other writers, on other residues' =>
	  "CREATE SEQUENCE s START 3 INCREMENT 8; CREATE TABLE t (id int $DEFAULT);
	   INSERT INTO t VALUES (DEFAULT), (4), (900)",
	'other writers, in other ranges' =>
	  "CREATE SEQUENCE s MAXVALUE 100; CREATE TABLE t (id int $DEFAULT);
	   INSERT INTO t VALUES (DEFAULT), (101)",
	'a cycle that has wrapped' =>
	  "CREATE SEQUENCE s AS smallint CYCLE; CREATE TABLE t (id smallint $DEFAULT);
	   INSERT INTO t VALUES (32767); SELECT setval('s', 30000)",
	'exactly 75%' => "CREATE SEQUENCE s MAXVALUE 100; $FED; SELECT setval('s', 75)",
	'a MINVALUE far below the column' =>
	  "CREATE SEQUENCE s MINVALUE -9000000000000 START 1;
	   CREATE TABLE t (id int $DEFAULT)",
	'a generated column' =>
	  'CREATE TABLE t (id serial, twice int GENERATED ALWAYS AS (2 * id) STORED)',
);

for my $method (builtin_method(), methods('counting'))
{
	# t/gapless/ has the tests of these two problems.
	local $HealthReport::WHERE = $method->{checks_rows} ? q{problem NOT IN ('missing_index', 'unbound')} : 'true';

	$session->query("SET seqlocal.default_access_method = $method");
	for my $case (pairs @curable)
	{
		my ($sql, @expected) = @{ $case->value };

		next if $sql =~ /CYCLE/ && !$method->{consecutive};
		new_schema($session, $sql);
		if ($method->{checks_rows} && $expected[0] =~ /behind_column/)
		{
			healthy($session, "$method, " . $case->key . ': it goes on above the rows');
			next;
		}
		cured($session, @expected, "$method, " . $case->key);
	}
	for my $case (pairs @healthy)
	{
		next if $case->value =~ /CYCLE/ && !$method->{consecutive};
		new_schema($session, $case->value);
		healthy($session, "$method, " . $case->key);
	}
}
$session->query('RESET seqlocal.default_access_method');

new_schema($session,
	"CREATE SEQUENCE s; CREATE DOMAIN d smallint NOT NULL $DEFAULT;
	 CREATE TABLE t (id d); SELECT setval('s', 32767)");
cured($session, 's nearly_exhausted', qr/32767/, 'a domain');
is($session->query('INSERT INTO t DEFAULT VALUES RETURNING id'),
	32768, 'a domain: the column keeps its default');
is($session->attempt('INSERT INTO t VALUES (NULL)')->{state},
	'23502', 'a domain: and NOT NULL');

new_schema($session,
	"CREATE SEQUENCE s; CREATE TABLE t (id numeric(4, 1) $DEFAULT);
	 INSERT INTO t VALUES (1.5); SELECT setval('s', 900)");
cured($session, 's nearly_exhausted', qr/ends at 999\./, 'numeric');
is($session->query('TABLE t'), 1.5, 'numeric: the cure rounds nothing');

new_schema($session, "CREATE SEQUENCE s START 9000000000000000000; $FED");
is(finds($session, 's nearly_exhausted', qr/97\.57%/, 'bigint'),
	q{}, 'bigint: there is no cure');

for my $method (methods())
{
	new_schema($session, "CREATE SEQUENCE s CACHE 20 USING $method; $FED");
	cured($session, 's cache_limits_blocks',
		$method->{blocks} ? qr/CACHE 20 keeps its blocks/ : qr/CACHE 20 gains/,
		"$method, a small CACHE");
}
new_schema($session,
	"CREATE SEQUENCE s CACHE 100000 USING seqlocal; $FED;
	 CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY (CACHE 20))");
healthy($session, 'a CACHE that limits no block');

for my $method (methods())
{
	new_schema($session,
		"CREATE SEQUENCE s USING $method; $FED; CREATE SEQUENCE plain;
		 CREATE TABLE t (id bigint DEFAULT nextval('plain'));
		 ALTER EXTENSION plpgsql ADD SEQUENCE s;
		 ALTER EXTENSION plpgsql ADD SEQUENCE plain");
	cured($session, 's not_dumped', qr/extension plpgsql.* $method/,
		"$method, a member of an extension");
}
my $schema = new_schema($session,
	'CREATE TABLE t (a int GENERATED ALWAYS AS IDENTITY, b serial);
	 ALTER SEQUENCE t_a_seq SET ACCESS METHOD ordered;
	 ALTER SEQUENCE t_b_seq SET ACCESS METHOD ordered;
	 ALTER EXTENSION plpgsql ADD TABLE t');
my ($dump) = PostgreSQL::Test::Utils::run_command(
	[ 'pg_dump', "--schema=$schema", $node->connstr('postgres') ]);
is(join(q{ }, $dump =~ /^SECURITY LABEL .*\.(\w+) IS/mg),
	't_b_seq', "of a member's sequences, pg_dump labels only the serial one");
cured($session, 't_a_seq not_dumped', qr/plpgsql/, 'the table is a member');

# Snowflake ids, of this node and the next, an hour from now
my $own = $session->query('SHOW seqlocal.node_id');
my $next_node = ($own + 1) % 1024;
my $ahead = q{seqlocal.snowflake_floor(now() + '1 hour')};
my $snowflake =
  "CREATE SEQUENCE s USING snowflake; CREATE TABLE t (id bigint $DEFAULT)";

new_schema($session,
	"$snowflake; INSERT INTO t VALUES (DEFAULT), (7), ($ahead + $next_node)");
healthy($session, "snowflake: another node's ids beyond the position");
$session->query("INSERT INTO t VALUES ($ahead + $own)");
cured($session, 's behind_column', qr/t\.id/, 'snowflake: its own future ids');

new_schema($session,
	"$snowflake; INSERT INTO t SELECT last_value + 1024 FROM s; SELECT pg_sleep(0.01)");
healthy($session, 'snowflake: its own ids that the clock has passed');

new_schema($session, "$snowflake; INSERT INTO t VALUES ($ahead + $next_node)");
$session->query('SELECT seqlocal.catch_up(current_schema::regnamespace)');
is( $session->query(
		q{SELECT next > id, seqlocal.snowflake_node(next) FROM t, nextval('s') next}),
	"t|$own", 'snowflake: catch_up keeps to the node');

$session->query("SET seqlocal.node_id = $next_node");
cured($session, 's wrong_node', qr/node $own, but this is node $next_node/,
	'a new node id');
is(draw($session, 's') % 1024, $next_node, 'a new node id: the next value');

# Only a session without the library can give a snowflake sequence these.
my %spoiled = map { $_ => new_schema($session, $snowflake) } 'INCREMENT 1',
  'INCREMENT 5', 'CYCLE';
$node->append_conf('postgresql.conf',
	"shared_preload_libraries = ''\nseqlocal.node_id = ''");
$node->restart;
$node->safe_psql('postgres', "ALTER SEQUENCE $spoiled{$_}.s $_") for keys %spoiled;

$session = connect_to($node, search_path => $spoiled{CYCLE});
my $cure = finds($session, 's wrong_node', qr/not set/, 'no node id');
isnt($node->psql('postgres', "LOAD 'seqlocal';\n$cure"),
	0, 'no node id: the cure guesses none');
$node->safe_psql('postgres', "LOAD 'seqlocal';\n\\set node_id $own\n$cure");
$node->poll_query_until('postgres', "SELECT current_setting('seqlocal.node_id') = '$own'")
  or die('the node id is not set');

for my $option (sort keys %spoiled)
{
	$session = connect_to($node, search_path => $spoiled{$option});
	cured($session, 's wrong_node', qr/$option,/, $option);
	is(draw($session, 's') % 1024, $own, "$option: the next value");
}

done_testing();
