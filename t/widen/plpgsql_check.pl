# With plpgsql_check, widen names the PL/pgSQL that would fail, and asks for no
# review of the rest.

use strict;
use warnings;

use Concurrently qw(call);
use List::Util qw(pairs);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node skip_for_lack_of);
use Test::More;
use Widening qw($TABLE $NARROW $BROKEN $READS_ID fresh_schema plpgsql trigger narrow_functions widen keeps_answers refuses);

my $node = start_node('main');
my $session = connect_to($node);

sub check_functions
{
	$session->query('CREATE EXTENSION plpgsql_check; SET plpgsql_check.mode = disabled');

	fresh_schema($session, $TABLE . $BROKEN);
	refuses($session, 'with plpgsql_check',
		qr/fired\(\): Line 2 would fail: function f\(bigint\).*ids\(\): Line 3 would fail: structure/s);
	$session->query('BEGIN; CREATE FUNCTION f(bigint) RETURNS int RETURN 1; DROP FUNCTION ids;'
		  . plpgsql('ids() RETURNS TABLE (id bigint)', 'BEGIN RETURN QUERY SELECT t.id FROM t; END'));
	is(widen($session, q{reviewed => '{f(bigint)}'})->{error}, q{}, 'functions are mended in the same transaction');
	is($session->query('COMMIT; INSERT INTO t DEFAULT VALUES; SELECT max(id) FROM ids()'), 5, 'and work');

	my $MEAN = plpgsql('g() RETURNS numeric', 'BEGIN RETURN (SELECT sum(id) / count(*) FROM t); END');
	for my $case (
		pairs
		"$MEAN SELECT g()" => qr{would use operator pg_catalog\./\(numeric},
		$NARROW . plpgsql('g() RETURNS void', 'DECLARE k t.id%TYPE; BEGIN PERFORM f(k); END') => qr/Line 1 would fail/,
		$NARROW . plpgsql('g() RETURNS trigger', 'BEGIN PERFORM f(id) FROM added; RETURN NULL; END')
		. 'CREATE TRIGGER g AFTER INSERT ON t REFERENCING NEW TABLE AS added EXECUTE FUNCTION g()' =>
		  qr/would fail: function f\(bigint\)/,
		'CREATE TYPE pair AS (id int, n int);' . plpgsql('g() RETURNS pair',
			'DECLARE r record; BEGIN SELECT * INTO r FROM t; RETURN r; END') => qr/g\(\)/,
		plpgsql('g(b boolean) RETURNS text', 'DECLARE r record; BEGIN
		  IF b THEN SELECT * INTO r FROM t; ELSE SELECT 1 AS id INTO r; END IF; RETURN r.id; END') => qr/fills record r/,
		plpgsql('o(r record) RETURNS text', 'BEGIN RETURN to_hex(-r.id); END')
		. plpgsql('g() RETURNS void', 'DECLARE c CURSOR FOR TABLE t; BEGIN FOR r IN c LOOP PERFORM o(r); END LOOP; END') =>
		  qr/may give function \w+\.o\(.*record\) a row/,
		'CREATE TYPE pair AS (id int, n int);'
		. plpgsql('g() RETURNS pair', 'BEGIN RETURN (SELECT x FROM (TABLE t LIMIT 1) x); END') => qr/makes a row/,
		q{CREATE TYPE e AS ENUM ('a'); CREATE FUNCTION e(int) RETURNS e RETURN 'a'::e;
		  CREATE CAST (int AS e) WITH FUNCTION e(int) AS ASSIGNMENT;}
		. plpgsql('g() RETURNS e', 'BEGIN RETURN (SELECT max(id) FROM t); END') => qr/no assignment cast from bigint/,
		'CREATE TABLE u (LIKE t);' . plpgsql('g() RETURNS trigger', 'BEGIN PERFORM a = u FROM added a, u; RETURN NULL; END')
		. 'CREATE TRIGGER g AFTER INSERT ON t REFERENCING NEW TABLE AS added EXECUTE FUNCTION g()' => qr/a row with other/,
		'CREATE TYPE pair AS (id int, n int);' . plpgsql('g() RETURNS SETOF pair',
			'DECLARE r record; BEGIN FOR r IN SELECT 1, x FROM (TABLE t) x LOOP RETURN NEXT r.x; END LOOP; END') =>
		  qr/\A0A000\n.*g\(\)/,
		plpgsql('g(b boolean) RETURNS text', 'DECLARE c refcursor; r record; BEGIN
		  IF b THEN OPEN c FOR TABLE t; ELSE OPEN c FOR SELECT 1 AS id; END IF;
		  FETCH c INTO r; RETURN to_hex(-r.id); END') => qr/fetch into a record/,
		trigger('BEGIN RETURN ROW(1, 2); END') => qr/"ROW\(1, 2\)" makes a row/,
		'CREATE TABLE u (LIKE t);' . trigger('DECLARE r u; BEGIN RETURN r; END') => qr/another row than NEW/,
		$NARROW . plpgsql('g() RETURNS void', q{BEGIN PERFORM 'PRAGMA:disable:check'; PERFORM f(id) FROM t; END}) =>
		  qr/turns plpgsql_check off/,
		plpgsql('g() RETURNS void', 'BEGIN CREATE TABLE x (id int) INHERITS (t); END') => qr/"CREATE TABLE x .* cannot be/,
		plpgsql('g() RETURNS void', 'BEGIN PERFORM FROM t, x; END') =>
		  qr/Line 1 cannot be checked: relation "x"/)
	{
		fresh_schema($session, $TABLE . $case->key);
		refuses($session, $case->key, $case->value);
	}

	fresh_schema($session, $TABLE . $READS_ID . 'CREATE TABLE log (t int);'
		  . plpgsql('g() RETURNS void', "DECLARE k int; c int; BEGIN\nSELECT max(id) INTO k FROM t;\n"
			  . "SELECT count(*) INTO c FROM t;\nINSERT INTO log SELECT id FROM t; END")
		  . plpgsql('once() RETURNS void', 'DECLARE r record; BEGIN FOR r IN TABLE t LOOP PERFORM r.id, r.n; END LOOP; END')
		  . plpgsql('shared() RETURNS trigger', q{BEGIN IF tg_table_name = 'u' THEN NEW.z := NEW.id; END IF; RETURN NEW; END})
		  . 'CREATE TRIGGER shared BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION shared();'
		  . plpgsql('good() RETURNS SETOF t', 'DECLARE r t; BEGIN FOR r IN TABLE t LOOP RETURN NEXT r; END LOOP; END'));
	keeps_answers($session, 'functions that are sound need no review',
		'SELECT g(); INSERT INTO t VALUES (7); SELECT count(*), sum(n) FROM good()' => ' 5|106');
	like(narrow_functions($session), qr/g\(\) .* Line 2 assigns an id to type integer/, 'health has an assignment');
	like(narrow_functions($session), qr/g\(\) .* "INSERT INTO log SELECT id FROM t" casts/, 'and an insert');
	unlike(narrow_functions($session), qr/Line 3|good/, 'but not what was so before');

	fresh_schema($session, $TABLE . $BROKEN);
	like("@{ widen($session, q[reviewed => '{fired(), ids()}'])->{notices} }",
		qr/01000 reviewed function \w+\.fired\(\) may not work/, 'a reviewed function that fails gets a warning');

	fresh_schema($session, $TABLE . $READS_ID . plpgsql('held() RETURNS void', 'DECLARE r t%rowtype; BEGIN r.n := 1; END'));
	$session->query(q{SELECT set_config(name, 'warn', false) FROM pg_settings WHERE name = 'composite_type_mismatch'});
	like($session->attempt(call('s'))->{message}, qr/function \w+\.held\(\)$/,
		'a server that would misread a row in a variable refuses it during the switch, but not a trigger');
	return;
}

SKIP:
{
	skip_for_lack_of('plpgsql_check', 1)
	  if !$session->query(q{SELECT 1 FROM pg_available_extensions WHERE name = 'plpgsql_check'});
	check_functions();
}

done_testing();
