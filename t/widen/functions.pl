# Functions with a body in a string work after widen, or it asks for a review.
# plpgsql_check.pl has the same with that extension.

use strict;
use warnings;

use List::Util qw(pairs);
use Manual qw(examples);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;
use Widening qw($TABLE $NARROW $BROKEN $READS_ID fresh_schema plpgsql trigger narrow_functions widen keeps_answers refuses);

my $node = start_node('main');
my ($session, $other) = map { connect_to($node) } 1, 2;

sub use_schema
{
	my ($sql) = @_;
	my $schema = fresh_schema($session, $TABLE . $sql);

	$other->query("SET search_path = $schema");
	return $schema;
}

use_schema($BROKEN);
my $error = refuses($session, 'without plpgsql_check',
	qr/\A0A000\n.*fired\(\): Line 2 may use .*ids\(\): Line 3 may use .*plpgsql_check/s);
is(widen($session, $error =~ /(reviewed => .*)/)->{error}, q{}, 'the hint has the argument to add');

fresh_schema($session, 'CREATE TABLE posts (id serial);'
	  . plpgsql('archive(name text) RETURNS void', q{BEGIN EXECUTE 'INSERT INTO ' || name || ' TABLE posts'; END}));
like($session->query(examples('widen.md', 'Functions', 1)), qr/TYPE bigint/, q{the manual's example});

use_schema(trigger('BEGIN NEW.n := OLD.n + 1; RETURN NEW; END')
	  . plpgsql('unrelated() RETURNS int', 'BEGIN RETURN 1; END')
	  . q{CREATE FUNCTION top() RETURNS bigint LANGUAGE sql AS 'SELECT max(id) + 1 FROM t'});
keeps_answers($session, 'functions that need no review', 'SELECT top(), unrelated()' => '5|1');

for my $case (
	pairs
	qq{$NARROW CREATE FUNCTION g() RETURNS int LANGUAGE sql AS 'SELECT f(id) FROM t'} =>
	  qr/g\(\)\nIt would fail: function f\(bigint\) does not exist/,
	q{CREATE FUNCTION g() RETURNS numeric LANGUAGE sql AS 'SELECT sum(id) / count(*) FROM t'} =>
	  qr{"SELECT sum\(id\) / count\(\*\) FROM t" would use operator pg_catalog\./\(numeric},
	qq{$NARROW CREATE FUNCTION g(t) RETURNS int LANGUAGE sql AS 'SELECT f(\$1.id)'} => qr/g\(\w+\.t\)\nIt would fail/,
	qq{$NARROW CREATE VIEW v AS SELECT id AS x FROM t; CREATE FUNCTION rows() RETURNS SETOF v BEGIN ATOMIC TABLE v; END;
	   CREATE FUNCTION g() RETURNS int LANGUAGE sql AS 'SELECT f(x) FROM rows()'} => qr/g\(\)\nIt would fail/,
	trigger('BEGIN PERFORM to_jsonb(NEW); RETURN NEW; END') => qr/fired\(\)\nIt may use/,
	plpgsql('g() RETURNS void', q{BEGIN EXECUTE 'TABLE t'; END}) => qr/dynamic SQL/,
	trigger(q{BEGIN EXECUTE 'TABLE ' || tg_table_name; RETURN NEW; END}) => qr/fired\(\)\nIt runs dynamic SQL/,
	plpgsql('g() RETURNS SETOF record', 'BEGIN RETURN QUERY TABLE t; END') => qr/Its callers say/,
	q{CREATE FUNCTION g() RETURNS record LANGUAGE sql AS 'SELECT t FROM t'} => qr/Its callers say/,
	plpgsql('opens() RETURNS refcursor', 'DECLARE c refcursor; BEGIN OPEN c FOR TABLE t; RETURN c; END')
	. plpgsql('g(c refcursor) RETURNS text', 'DECLARE r record; BEGIN FETCH c INTO r; RETURN to_hex(r.id); END') =>
	  qr/g\(refcursor\): It may fetch/,
	q{CREATE EXTENSION tablefunc; CREATE FUNCTION g() RETURNS bigint LANGUAGE sql
	  AS $$SELECT count(*) FROM crosstab('SELECT id, 1, n FROM t') x (id int, n int)$$} => qr/hand a query/,
	q{CREATE PROCEDURE g() LANGUAGE sql AS 'CREATE TEMP TABLE x AS TABLE t'} => qr/"CREATE TEMP .* cannot be checked/,
	q{CREATE FUNCTION g(x text) RETURNS text LANGUAGE sql AS $$SELECT 'select id from t where ' || x$$} =>
	  qr/cannot be checked/,
	q{CREATE FUNCTION g(OUT r record, OUT k int) LANGUAGE sql AS 'SELECT ROW(id), n FROM t'} => qr/Its callers say/,
	q{CREATE FUNCTION g(anyelement) RETURNS boolean LANGUAGE sql AS 'SELECT $1 = id FROM t'} => qr/many types/,
	q{CREATE EXTENSION autoinc;
	  CREATE TRIGGER a BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION autoinc(id, s)} => qr/written in c/)
{
	use_schema($case->key);
	refuses($session, $case->key, $case->value);
}

use_schema(
	qq{$NARROW CREATE SCHEMA tenant; CREATE TABLE tenant.u (id int REFERENCES t); CREATE TABLE u (id int);
	   CREATE FUNCTION g() RETURNS int LANGUAGE sql AS 'SELECT f(id) FROM u'});
refuses($session, 'a name that another path gives to a table that changes', qr/g\(\)\nIt would fail/);

my $LONG = 'a_table_whose_name_is_longer_than_the_sixty_three_bytes_that_the_server_keeps';
use_schema(qq{$NARROW CREATE TABLE $LONG (id int REFERENCES t);
	CREATE FUNCTION g() RETURNS int LANGUAGE sql AS 'SELECT f(id) FROM $LONG'});
refuses($session, 'a name that the server has cut short', qr/g\(\)\nIt would fail/);

# The other schema may be an archive, whose function reads ours, or a tenant.
my $ours = use_schema(q{CREATE SCHEMA theirs; CREATE TABLE theirs.t (LIKE t);
	CREATE FUNCTION theirs.g() RETURNS numeric LANGUAGE sql AS 'SELECT sum(id) / 4 FROM t'});
my $DRY = "SET LOCAL search_path = public; SELECT seqlocal.widen('$ours.s', dry_run => true)";
refuses($session, 'a function beside a table of the same name', qr/function theirs\.g/);
is($session->attempt($DRY)->{state}, q{}, q{but not if our schema is not in the caller's path});
$session->query("ALTER FUNCTION theirs.g SET search_path = $ours");
is($session->attempt($DRY)->{state}, '0A000', q{unless it is in the function's});
$session->query('DROP SCHEMA theirs CASCADE');

use_schema(
	q{CREATE FUNCTION top() RETURNS int LANGUAGE sql AS 'SELECT max(id) FROM t';
	  CREATE FUNCTION find(k int) RETURNS int RETURN (SELECT n FROM t WHERE id = k)});
is(scalar(grep { /function \w+\.(?:top|find)\(\w*\) will fail for ids/ } @{ widen($session)->{notices} }),
	2, 'what fails only for a large id gets a notice');
like(narrow_functions($session), qr/\AFunction \w+\.find\(integer\) .*\nFunction \w+\.top\(\) .*casts an id[^\n]*\z/,
	'and stays in health');
$session->query('DROP FUNCTION find; DROP FUNCTION top;'
	  . q{CREATE FUNCTION top() RETURNS bigint LANGUAGE sql AS 'SELECT max(t.id) FROM t'});
is(narrow_functions($session), q{}, 'until it is mended');

use_schema($READS_ID . plpgsql('any_row(name text) RETURNS bigint',
	q{DECLARE r record; BEGIN EXECUTE 'TABLE ' || name INTO r; RETURN r.id; END}));
my $WORK = q{INSERT INTO t DEFAULT VALUES RETURNING n, any_row('t')};
is($other->query($WORK), '1|1', 'a connection has compiled its functions');
widen($session, q{reviewed => '{fired()}'});
is($other->query($WORK), '0|1', 'and goes on after widen');

use_schema(q{});
$other->query(plpgsql('pg_temp.mine() RETURNS int', 'BEGIN RETURN 1; END'));
$session->query(q{BEGIN; SELECT seqlocal.widen('s')});
is($other->script('SET lock_timeout = 5000', 'DISCARD TEMP', 'RESET lock_timeout'), q{}, 'a pooler can reset another connection');
$session->query('COMMIT');

# Another transaction holds the function until widen is about to end.
use_schema(plpgsql('any_row(name text) RETURNS bigint',
	q{DECLARE r record; BEGIN EXECUTE 'TABLE ' || name INTO r; RETURN r.id; END}));
$other->query(q{SELECT any_row('t')});
$other->query('BEGIN; ALTER FUNCTION any_row COST 5');
$session->start(q{SELECT seqlocal.widen('s')});
$node->poll_query_until('postgres',
	q{SELECT state = 'idle' OR clock_timestamp() > query_start + '0.5 s' FROM pg_stat_activity WHERE pid = } . $session->pid);
$other->query('ROLLBACK');
$session->result;
is($other->query(q{SELECT any_row('t')}), 1, 'a function that was busy is compiled anew too');

# Columns that the catalogs do not tie to the sequence
my $UNTIED = 'ALTER TABLE t ALTER id DROP DEFAULT;';
my $SECOND = 'CREATE TABLE u (id int);';
for my $case (
	pairs
	qq{$UNTIED ALTER TABLE t ALTER id SET DEFAULT nextval('s'::text)} => 't',
	$UNTIED . trigger(q{BEGIN NEW.id := nextval('s'); RETURN NEW; END}) => 't',
	$UNTIED . trigger(q{BEGIN NEW.id := nextval(chr(115)); RETURN NEW; END}) => 't',
	qq{$SECOND ALTER TABLE u ALTER id SET DEFAULT nextval('s'::text)} => 'u',
	qq{$SECOND CREATE FUNCTION fired() RETURNS bigint RETURN nextval('s');
	   ALTER TABLE u ALTER id SET DEFAULT fired()} => 'u',
	$SECOND . plpgsql('fired() RETURNS trigger', 'BEGIN NEW.id := nextval(TG_ARGV[0]); RETURN NEW; END')
	. 'CREATE TRIGGER g BEFORE INSERT ON u FOR EACH ROW EXECUTE FUNCTION fired(s)' => 'u')
{
	my ($sql, $table) = @{$case};

	use_schema($sql);
	refuses($session, $sql, qr/\A0A000\n.*in "also"/s);
	widen($session, "'{$table.id}'", $sql =~ /fired/ ? q{reviewed => '{fired()}'} : ());
	is($session->query("ALTER SEQUENCE s RESTART 2147483648; INSERT INTO $table DEFAULT VALUES RETURNING id"),
		2_147_483_648, 'and with "also", a large id fits');
}

# The application has locked what a function reads, and then wants the table.
use_schema(
	q{CREATE TABLE rates (r int); INSERT INTO rates VALUES (2);
	  CREATE FUNCTION rate() RETURNS int LANGUAGE sql SET search_path FROM CURRENT AS 'SELECT r FROM rates';
	  CREATE MATERIALIZED VIEW m AS SELECT id * rate() AS price FROM t;
	  CREATE FUNCTION total() RETURNS numeric LANGUAGE sql SET lock_timeout = '1min'
	    AS 'SELECT sum(1.0 * id * r) FROM t, rates'});
$other->query('BEGIN; TRUNCATE rates');
$session->start(q{SELECT seqlocal.widen('s')});
$node->poll_query_until('postgres',
	q{SELECT wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = } . $session->pid)
  or BAIL_OUT('widen has not paused');
is($other->attempt('INSERT INTO t DEFAULT VALUES; COMMIT')->{state}, q{}, 'the application meets no deadlock');
is($session->result->{state}, q{}, 'nor does widen');
is($session->query('SELECT sum(price) FROM m'), 20, 'and the view has kept its rows');

done_testing();
