# widen_concurrently leaves what widen would, and refuses what it cannot do.

use strict;
use warnings;

use Concurrently qw($CHECKERS call traces damage dump_of);
use List::Util qw(pairs);
use PostgreSQL::Test::Utils qw(slurp_file);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(builtin_method methods start_node);
use Test::More;
use Widening qw($TABLE $BROKEN plpgsql fresh_schema);

my $node = start_node('main', conf => "wal_level = minimal\nmax_wal_senders = 0");
my $session = connect_to($node);

$session->query("CREATE ROLE reader; CREATE ROLE writer; $CHECKERS");
$session->script('SET allow_in_place_tablespaces = on', q{CREATE TABLESPACE elsewhere LOCATION ''});

# Rows of every kind of storage.  noise() does not compress.
my $ROWS = <<'SQL';
CREATE FUNCTION noise(size int) RETURNS bytea RETURN substr((SELECT string_agg(sha256(int4send(i)), '')
  FROM generate_series(1, size / 32 + 1) i), 1, size);
INSERT INTO posts (parent, title) SELECT 1, repeat(md5(i::text), i % 7) FROM generate_series(1, 3000) i;
CREATE TABLE files (post int4 REFERENCES posts, gone bytea, body bytea, tag smallint)
  WITH (fillfactor = 50) TABLESPACE elsewhere;
INSERT INTO files SELECT i, noise(3000), noise(i * 100), i FROM generate_series(1, 200) i;
ALTER TABLE files DROP gone, ADD later text DEFAULT 'missing';
UPDATE files SET body = convert_to(repeat('x', 90000), 'utf8') WHERE post % 9 = 0;
DELETE FROM files WHERE post % 11 = 0;
CREATE INDEX ON files (md5(body)) INCLUDE (tag) WHERE post > 5;
CREATE INDEX ON files USING brin (tag int2_minmax_multi_ops (values_per_range = 16)) WITH (pages_per_range = 2);
CREATE INDEX ON files USING hash (post);
CREATE INDEX ON files USING gin ((ARRAY[tag]));
CREATE INDEX ON files (later COLLATE "C" DESC NULLS LAST);
ALTER TABLE files ADD EXCLUDE USING gist (int4range(tag, tag + 1) WITH &&);
CREATE TABLE brim (post int4 REFERENCES posts, body bytea) WITH (toast_tuple_target = 8160);
INSERT INTO brim SELECT i - 8100, noise(i) FROM generate_series(8110, 8140) i;
CREATE MATERIALIZED VIEW lists AS SELECT tenant, array_agg(id ORDER BY id) AS ids FROM posts GROUP BY 1;
CREATE UNLOGGED TABLE scratch AS SELECT id AS post FROM posts;
ALTER TABLE scratch ADD PRIMARY KEY (post), ADD FOREIGN KEY (post) REFERENCES posts;
CREATE TABLE spaced WITH (fillfactor = 30) AS SELECT id AS post FROM posts LIMIT 600;
ALTER TABLE spaced ADD FOREIGN KEY (post) REFERENCES posts;
CREATE TABLE already (post bigint REFERENCES posts);
INSERT INTO already VALUES (1);
SQL

my %sessions;
for my $name (qw(blocking concurrent))
{
	$session->query("CREATE DATABASE $name");
	$sessions{$name} = connect_to($node, database => $name);
	$sessions{$name}->query("CREATE EXTENSION seqlocal; $CHECKERS" . slurp_file('t/widen/widen_schema.sql') . $ROWS);
}
my ($blocking, $concurrent) = @sessions{qw(blocking concurrent)};

$blocking->query(q{SELECT seqlocal.widen('posts_id_seq', '{audit.post_id}')});
my $run = $concurrent->attempt(call('posts_id_seq', q{'{audit.post_id}'}));
is($run->{message}, undef, 'an awkward schema is widened');
is( join(q{, }, map { /^00000 (\w+ing[a-z ]*) 0$/ } @{ $run->{notices} }),
	'rehearsing, copying rows, building indexes, comparing, catching up, switching, analyzing',
	'with a notice for each phase');
is_deeply(
	[ sort @{ dump_of($node, 'concurrent') } ],
	[ sort @{ dump_of($node, 'blocking') } ],
	'its dump, rows included, is what widen leaves');
is(traces($concurrent) . damage($concurrent), q{}, 'nothing is left behind, or damaged');

my $UNDUMPED = q{
	SELECT * FROM lists; SELECT * FROM stored ORDER BY id;
	SELECT relname, reltablespace, relhastriggers, relispopulated, reltoastrelid <> 0, reltuples FROM pg_class
	WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'm') ORDER BY 1;
	SELECT tablename, attname, inherited FROM pg_stats WHERE schemaname = 'public' ORDER BY 1, 2, 3;
	SET enable_seqscan = off;
	SELECT post FROM files WHERE post = 7; SELECT post FROM files WHERE ARRAY[tag] @> '{8}';
	SELECT post FROM files WHERE tag = 9; SELECT post FROM files WHERE int4range(tag, tag + 1) @> 10;
	RESET enable_seqscan};
is($concurrent->query($UNDUMPED), $blocking->query($UNDUMPED), 'and so is what no dump shows');
is($concurrent->attempt('INSERT INTO scratch VALUES (1)')->{state}, '23505', 'a key is still unique');
my $BLOCKS = q{SELECT pg_relation_size('spaced') / 8192};
cmp_ok(abs($concurrent->query($BLOCKS) - $blocking->query($BLOCKS)), '<=', 1, 'the fillfactor is kept');
is($concurrent->query(q{SELECT bool_and(all_frozen) FROM pg_visibility_map('posts')}),
	't', 'index-only scans need not wait for a VACUUM');

$node->stop('immediate');
$node->start;
($session, $blocking, $concurrent) = map { connect_to($node, database => $_) } qw(postgres blocking concurrent);
is_deeply(
	[ damage($concurrent), sort @{ dump_of($node, 'concurrent') } ],
	[ q{}, sort @{ dump_of($node, 'blocking') } ],
	'all survives a crash, with wal_level = minimal');

$concurrent->script('DELETE FROM files', 'DELETE FROM brim');
is( join(q{ },
		map { $concurrent->query("SELECT count(*) FROM $_") } split /\n/,
		$concurrent->query(q{SELECT reltoastrelid::regclass FROM pg_class WHERE relname IN ('files', 'brim')})),
	'0 0', 'each toasted value goes with its row');
like("@{ $concurrent->attempt(call('posts_id_seq'))->{notices} }", qr/nothing to widen/, 'a second call does nothing');

for my $method (builtin_method(), methods('counting'))
{
	fresh_schema($session, "SET LOCAL seqlocal.default_access_method = $method; $TABLE");
	is( $session->script(
			call('s'), 'INSERT INTO t DEFAULT VALUES RETURNING id > 4',
			'ALTER SEQUENCE s RESTART 2147483648', 'INSERT INTO t DEFAULT VALUES RETURNING id'),
		"t\n2147483648", "$method: the next ids fit");
}

my $schema = fresh_schema($session, $TABLE);
$session->query("GRANT USAGE, CREATE ON SCHEMA $schema TO writer, reader; ALTER TABLE t OWNER TO writer;
	ALTER SEQUENCE s OWNER TO writer; ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY");
$session->query('SET ROLE reader');
is($session->attempt($_)->{state}, '42501', "not the owner: $_") for call('s'), q{SELECT seqlocal.cancel_widen('s')};
is( $session->script(
		'SET ROLE writer', 'SET default_transaction_isolation = serializable',
		'DO $$ BEGIN ' . call('s') . '; END $$',
		'RESET ROLE', 'RESET default_transaction_isolation', 'SELECT count(*), pg_typeof(max(id)) FROM t'),
	'4|bigint', 'the owner needs nothing else, in a DO block, under row security and SERIALIZABLE');

# SQL => [SQLSTATE, message]
for my $case (
	pairs $BROKEN => [ '0A000', qr/function \w+\.fired/ ],
	'CREATE VIEW v AS SELECT sum(id) FROM t' => [ '0A000', qr/view \w+\.v/ ],
	'CREATE FUNCTION f(t) RETURNS int IMMUTABLE RETURN 1; CREATE INDEX whole ON t (f(t))' =>
	[ '0A000', qr/index \w+\.whole/ ],
	q{CREATE FUNCTION other(internal) RETURNS table_am_handler AS 'other_heap', 'other_heap_handler' LANGUAGE C;
	  CREATE ACCESS METHOD other TYPE TABLE HANDLER other; CREATE TABLE u (t int REFERENCES t) USING other} =>
	[ '0A000', qr/table \w+\.u/ ])
{
	fresh_schema($session, $TABLE . $case->key);
	my $result = $session->attempt(call('s'));

	like("$result->{state} $result->{message}", qr/^$case->[1][0] .*$case->[1][1]/, 'refused: ' . $case->key);
	is(traces($session), q{}, 'before anything is made');
}

# Without its path, the comparison would still run, but mind the case.
$session->query('CREATE EXTENSION citext SCHEMA public');
my $ANY_CASE = plpgsql('compare(a text, b text) RETURNS int IMMUTABLE',
	'BEGIN RETURN (a::public.citext > b::public.citext)::int - (a::public.citext < b::public.citext)::int; END')
  . q{CREATE FUNCTION same(text, text) RETURNS bool IMMUTABLE RETURN compare($1, $2) = 0;
	CREATE OPERATOR === (leftarg = text, rightarg = text, function = same);
	CREATE OPERATOR CLASS any_case FOR TYPE text USING btree AS OPERATOR 3 ===, FUNCTION 1 compare(text, text);};
for my $widening (call('s'), q{SELECT seqlocal.widen('s')})
{
	fresh_schema($session, $TABLE . $ANY_CASE . q{ALTER TABLE t ADD name text, SET (parallel_workers = 2, fillfactor = 10);
		CREATE UNIQUE INDEX ON t (name any_case);
		INSERT INTO t (name) SELECT CASE i % 2 WHEN 0 THEN 'A' ELSE 'a' END || i FROM generate_series(1, 10000) i});
	$session->query('SET client_min_messages = debug1');
	unlike("@{ $session->attempt($widening)->{notices} }", qr/parallel worker/, "no worker compares otherwise: $widening");
	$session->query('RESET client_min_messages');
	is($session->query('INSERT INTO t (name) SELECT name FROM t WHERE id > 4 ON CONFLICT DO NOTHING; SELECT count(name), pg_typeof(max(id)) FROM t'),
		'10000|bigint', 'and an operator class in PL/pgSQL keeps its key unique');
}

fresh_schema($session, $TABLE . plpgsql('unlocked(n int) RETURNS int IMMUTABLE', <<'SQL') . 'CREATE INDEX ON t (unlocked(n))');
BEGIN
  IF EXISTS (SELECT FROM pg_locks JOIN pg_class c ON c.oid = relation
             WHERE relkind = 'r' AND mode = 'AccessExclusiveLock' AND current_query() ~ '^CALL') THEN
    RAISE 'the table is locked';
  END IF;
  RETURN n;
END
SQL
is($session->attempt(call('s'))->{message}, undef, 'no index is computed under the locks for rows that have not changed');

# Where the server has the setting, turning it off makes it like one that has not.
my $checks_rows = $session->query(q{SELECT current_setting('composite_type_mismatch', true) IS NOT NULL}) eq 't';
my $HOLDERS = $TABLE . q{CREATE FUNCTION put(r t) RETURNS void LANGUAGE sql AS 'INSERT INTO t (n) VALUES (r.n)';
	CREATE FUNCTION all_rows() RETURNS SETOF t LANGUAGE sql AS 'TABLE t';};
my $unchecked = connect_to($node, search_path => fresh_schema($session, $HOLDERS),
	$checks_rows ? (composite_type_mismatch => 'warn') : ());
like($unchecked->attempt(call('s'))->{message}, qr/function \w+\.put\(\S*\)$/,
	'a server that would misread a whole row refuses a function that takes one');
my $reviewed = $unchecked->attempt(call('s', q{reviewed => '{put(t)}'}));
like("$reviewed->{state}: @{ $reviewed->{notices} }", qr/^: .*does not check values/, 'until it is reviewed, and warns');
fresh_schema($session, $HOLDERS);
is($session->attempt(call('s'))->{state}, $checks_rows ? q{} : '0A000', 'no other server does');

fresh_schema($session, $TABLE);
my $before = dump_of($node, 'postgres');
my $CALL = 'CALL seqlocal.widen_concurrently';
for my $case (
	pairs "$CALL(NULL)" => '22004',
	"$CALL('s', NULL)" => '22004',
	"$CALL('s', max_stall => NULL)" => '22004',
	"$CALL('s', max_stall => '0')" => '22023',
	"$CALL('s', max_stall => '-1 year')" => '22023',
	"$CALL('t')" => '42809',
	"$CALL(0)" => '42P01',
	"$CALL('s', '{t.no}')" => '42703',
	"$CALL('s', reviewed => '{1}')" => '42883',
	"SELECT 1; $CALL('s')" => '25001',
	"DO \$\$ BEGIN $CALL('s'); EXCEPTION WHEN division_by_zero THEN END \$\$" => '25001',
	'SELECT seqlocal.cancel_widen(NULL)' => '22004',
	q{SELECT seqlocal.cancel_widen('t')} => '42809',
	'SELECT seqlocal_internal.widen_capture()' => '39P01',
	'CREATE TRIGGER x AFTER INSERT ON t EXECUTE FUNCTION seqlocal_internal.widen_capture(); INSERT INTO t VALUES (9)'
	=> '39P01')
{
	is($session->attempt($case->key)->{state}, $case->value, $case->key);
}
$session->query('BEGIN');
is($session->attempt(call('s'))->{state}, '25001', 'inside a transaction');
$session->query('ROLLBACK');
is(connect_to($node, default_transaction_read_only => 'on', search_path => $session->query('SELECT current_schema'))
	  ->attempt(call('s'))->{state}, '25006', 'read-only');
is($session->query(q{SELECT seqlocal.cancel_widen('s')}), 'f', 'there is nothing to cancel');

$session->query(q{CREATE FUNCTION pg_temp.slow() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.1); END';
	CREATE EVENT TRIGGER slow ON table_rewrite EXECUTE FUNCTION pg_temp.slow()});
my $slow = $session->attempt(call('s', q{max_stall => '50 ms'}));
my ($enough) = $slow->{hint} =~ /(max_stall => '\d+ ms')/;
is("$slow->{state} $slow->{message}", '53400 cannot widen within a max_stall of 50 ms', 'a max_stall that is too short');
$session->query('ALTER EVENT TRIGGER slow DISABLE');
is_deeply([ traces($session), grep { !/slow/ } @{ dump_of($node, 'postgres') } ], [ q{}, @{$before} ], 'no refusal changed anything');
cmp_ok(($enough =~ /(\d+)/)[0], '>', 100, 'the hint allows for the work');
$session->query('DROP EVENT TRIGGER slow');

$node->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
$node->restart;
$session = connect_to($node, search_path => $schema = $node->safe_psql('postgres',
	q{SELECT relnamespace::regnamespace FROM pg_class WHERE relname = 's'}));
my $plain = $session->attempt(call('s'));
like("$plain->{state} $plain->{hint}", qr/^55000 .*shared_preload_libraries.*seqlocal\.widen/, 'without preloading');
is(traces($session), q{}, 'the view works there too');

done_testing();
