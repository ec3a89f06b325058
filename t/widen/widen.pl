# widen leaves a database as if it had been created with bigint, or as it was.

use strict;
use warnings;

use HealthReport qw(new_schema);
use List::Util qw(pairs);
use Manual qw(examples);
use PostgreSQL::Test::Utils qw(run_command slurp_file);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(builtin_method methods start_node);
use Test::More;

my $SCHEMA = slurp_file('t/widen/widen_schema.sql');
my $WIDEN = q{SELECT * FROM seqlocal.widen('posts_id_seq', '{audit.post_id}'%s)};

my $node = start_node('main', conf => 'wal_level = logical');
my $session = connect_to($node);

sub new_database
{
	my ($name, $sql) = @_;

	$session->query("CREATE DATABASE $name");
	my $connection = connect_to($node, database => $name);
	$connection->query($sql);
	return $connection;
}

sub dump_of
{
	my ($database, @options) = @_;
	my ($dump, $errors) = run_command([ 'pg_dump', @options, $node->connstr($database) ]);

	BAIL_OUT($errors) if $errors;
	return [ grep { /\S/ && !/^--|^\\\w*restrict|seqlocal/ } split /\n/, $dump ];
}

$session->query('CREATE ROLE reader; CREATE ROLE writer');
$session->script('SET allow_in_place_tablespaces = on', q{CREATE TABLESPACE elsewhere LOCATION ''});
my $real = new_database('real', "CREATE EXTENSION seqlocal; $SCHEMA");
my $pasted = new_database('pasted', $SCHEMA);
new_database('wide', $SCHEMA =~ s/\bserial\b/bigserial/gr =~ s/\bint4\b/int8/gr);
my ($narrow, $wide) = map { dump_of($_) } qw(pasted wide);

my $hints = $real->attempt(q{SELECT seqlocal.widen('posts_id_seq', dry_run => true)});
like(join(q{ }, grep { /may hold/ } @{ $hints->{notices} }), qr/^00000 column public\.audit\.post_id may hold [^.]*$/,
	'the dry run points out a column without a foreign key');
like($real->attempt(q{SELECT seqlocal.widen('posts_id_seq')})->{message},
	qr/because of rule logged on table public\.ballots/, 'a rule would narrow the ids into it');

my $commands = $real->query('BEGIN READ ONLY; ' . sprintf $WIDEN, ', true');
is( $real->query(
		q{SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND relation >= 16384; COMMIT}),
	0, 'the dry run keeps no lock');
is_deeply(dump_of('real'), $narrow, 'neither it nor the obstacle changed anything');

$real->query(<<'SQL');
CREATE FUNCTION pg_temp.tell() RETURNS event_trigger LANGUAGE plpgsql
  AS $$ BEGIN RAISE NOTICE 'rewrite %', pg_event_trigger_table_rewrite_oid()::regclass; END $$;
GRANT EXECUTE ON FUNCTION pg_temp.tell TO PUBLIC;
CREATE EVENT TRIGGER tell ON table_rewrite EXECUTE FUNCTION pg_temp.tell();
SQL
my $run = $real->attempt(sprintf $WIDEN, q{});
$real->query('DROP EVENT TRIGGER tell');
is($run->{message}, undef, 'widen succeeds');
is(join("\n", map { @{$_} } @{ $run->{rows} }), $commands, 'with the commands of the dry run');
is( join(q{ }, sort map { /^00000 rewrite (?:public\.)?(.*) 0$/ } @{ $run->{notices} }),
	'"Odd one"."a.b" audit ballots drafts early late near notes old_notes posts',
	'each table is rewritten once');
is_deeply(dump_of('real'), $wide, 'the dump is that of a database created with bigint');
is( $real->query(
		q{SELECT count(*) FROM stored;
		  SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_stats
		  WHERE attname IN ('id', 'post') AND schemaname = 'public' AND NOT inherited;
		  SELECT conname FROM pg_constraint WHERE conrelid = 'late'::regclass AND contype = 'f';
		  SELECT conrelid::regclass FROM pg_constraint WHERE conname = 'partly' AND convalidated}),
	"2\nballots drafts early late near old_notes posts stored\nown_name\nold_notes",
	'what no dump shows: rows of a view, statistics, the name of a key, a valid child');
is($real->query(sprintf $WIDEN, q{}), q{}, 'a second call does nothing');
is( $real->query(
		q{ALTER SEQUENCE posts_id_seq RESTART 2147483648;
		  INSERT INTO posts (id, parent) VALUES (nextval('posts_id_seq'), 2147483648);
		  INSERT INTO "Odd one"."a.b" VALUES (1, 2147483648, 2147483648) RETURNING twice;
		  INSERT INTO votes VALUES (2147483648, 1); INSERT INTO ballots VALUES (2147483648, 1);
		  REFRESH MATERIALIZED VIEW stored;
		  SELECT max(id), max(post_id), (TABLE through_function) FROM stored, audit}),
	"4294967296\n2147483648|2147483648|2147483648", 'id 2147483648 works throughout');

$pasted->query(qq{SET search_path = "Odd one"; $commands});
is_deeply(dump_of('pasted'), $wide, 'pasted, the commands need no extension and no path');

my $NEXT = q{ALTER SEQUENCE s RESTART 2147483648;
	INSERT INTO t DEFAULT VALUES RETURNING id};
my $TABLE = q{CREATE SEQUENCE s AS int; CREATE TABLE t (id int PRIMARY KEY DEFAULT nextval('s'));};
my @BY_METHOD = map { ($_ => "SET LOCAL seqlocal.default_access_method = $_; $TABLE") }
  builtin_method(), methods('counting');

for my $case (
	pairs
	@BY_METHOD,
	identity => 'CREATE TABLE t (id smallint GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME s))',
	'a partitioned identity' => 'CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME s), k int)
		PARTITION BY LIST (k); CREATE TABLE leaf PARTITION OF t DEFAULT',
	'a cast' => q{CREATE SEQUENCE s; CREATE TABLE t (id int DEFAULT nextval('s')::int)},
	'a domain' => q{CREATE SEQUENCE s; CREATE DOMAIN d int DEFAULT nextval('s'); CREATE TABLE t (id d)},
	'an old MAXVALUE' => "$TABLE ALTER SEQUENCE s AS bigint MAXVALUE 2147483647")
{
	new_schema($session, $case->value);
	$session->query(q{SELECT seqlocal.widen('s')});
	is($session->query($NEXT), 2_147_483_648, $case->key . ': the next id fits');
}

# SQL => [SQLSTATE, what the message names]
my @OBSTACLES = pairs
  'CREATE FUNCTION f(int) RETURNS int RETURN 1; CREATE VIEW v AS SELECT f(id) FROM t' =>
  [ '42883', qr/view \w+\.v: function \w+\.f\(bigint\)/ ],
  'CREATE TABLE p (t int REFERENCES t) PARTITION BY RANGE ((t + 1))' => [ '0A000', qr/column \w+\.p\.t/ ],
  'CREATE FUNCTION f() RETURNS int RETURN (SELECT max(id) FROM t)' => [ '0A000', qr/function \w+\.f/ ],
  'CREATE TABLE u (t smallint REFERENCES t); CREATE VIEW v AS SELECT coalesce(t, 0) FROM u' =>
  [ '0A000', qr/view \w+\.v/ ],
  'ALTER TABLE t ADD g int GENERATED ALWAYS AS (id) STORED, ADD z int' => [ '0A000', qr/column \w+\.t\.g/ ],
  'CREATE DOMAIN d int CHECK (VALUE > 0); CREATE TABLE u (t d REFERENCES t)' => [ '0A000', qr/u\.t/ ],
  q{CREATE TABLE u (n numeric(5) DEFAULT nextval('s'))} => [ '0A000', qr/u\.n/ ],
  'ALTER INDEX t_pkey DEPENDS ON EXTENSION plpgsql' => [ '0A000', qr/index \w+\.t_pkey/ ],
  'CREATE VIEW v AS TABLE t; CREATE TABLE u (r v)' => [ '0A000', qr/column r of table \w+\.u/ ],
  'CREATE TABLE u (t int REFERENCES t); ALTER TABLE u DISABLE TRIGGER ALL' => [ '0A000', qr/u_t_fkey/ ];
my @schemas = map { new_schema($session, $TABLE . $_->key) } @OBSTACLES;
my $before = dump_of('postgres');

for my $case (@OBSTACLES)
{
	my $result = $session->attempt(sprintf q{SELECT seqlocal.widen('%s.s')}, shift @schemas);

	is($result->{state}, $case->value->[0], 'refused: ' . $case->key);
	like($result->{message}, $case->value->[1], 'and named');
}
for my $case (
	pairs
	'NULL' => '22004', q{'s', NULL} => '22004', q{'s', '{}', NULL} => '22004',
	q{'s', '{NULL}'} => '22004', q{'t'} => '42809', '0' => '42P01', q{'s', '{id}'} => '42602',
	q{'s', '{""}'} => '42602', q{'s', '{no.id}'} => '42P01', q{'s', '{t.no}'} => '42703',
	q{'s', '{t.ctid}'} => '42703', q{'s', '{s.log_cnt}'} => '42809',
	q{'s', '{pg_class.relname}'} => '42804', q{'s', '{pg_index.indnatts}'} => '0A000',
	q{'s', reviewed => NULL} => '22004', q{'s', reviewed => '{NULL}'} => '22004', q{'s', reviewed => '{1}'} => '42883')
{
	is($session->attempt('SELECT seqlocal.widen(' . $case->key . ')')->{state},
		$case->value, 'widen(' . $case->key . ')');
}
is($session->attempt(q{SET TRANSACTION READ ONLY; SELECT seqlocal.widen('s')})->{state},
	'25006', 'a real run must be able to write');
is_deeply(dump_of('postgres'), $before, 'no refusal changed anything');

new_schema($session,
	q{CREATE TABLE posts (id serial, body char(1000)); CREATE TABLE audit (post_id int);
	  INSERT INTO posts (body) SELECT '' FROM generate_series(1, 8000)});
my ($preview, $widen) = map { $session->attempt($_) } examples('widen.md', 'Widen a key', 2);
like($preview->{notices}[0], qr/audit\.post_id/, q{the manual's dry run});
like("@{ $widen->{notices} }", qr/table \w+\.posts \(1 of 2\).*audit \(2 of 2\)/,
	'a long run reports each table');

done_testing();
