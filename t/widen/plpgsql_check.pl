# With plpgsql_check, widen names the PL/pgSQL that would fail, and asks for no
# review of the rest.

use strict;
use warnings;

use HealthReport qw(new_schema);
use List::Util qw(pairs);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node skip_for_lack_of);
use Test::More;
use Widening qw($TABLE $F $BROKEN $READS_ID plpgsql narrow_functions widen keeps_answers refuses);

my $node = start_node('main');
my $session = connect_to($node);

sub check_functions
{
	$session->query('CREATE EXTENSION plpgsql_check; SET plpgsql_check.mode = disabled');

	new_schema($session, $TABLE . $BROKEN);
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
		$F . plpgsql('g() RETURNS void', 'DECLARE k t.id%TYPE; BEGIN PERFORM f(k); END') => qr/Line 1 would fail/,
		$F . plpgsql('g() RETURNS trigger', 'BEGIN PERFORM f(id) FROM added; RETURN NULL; END')
		. 'CREATE TRIGGER g AFTER INSERT ON t REFERENCING NEW TABLE AS added EXECUTE FUNCTION g()' =>
		  qr/would fail: function f\(bigint\)/,
		'CREATE TYPE pair AS (id int, n int);' . plpgsql('g() RETURNS pair',
			'DECLARE r record; BEGIN SELECT * INTO r FROM t; RETURN r; END') => qr/g\(\)/,
		plpgsql('g() RETURNS void', 'BEGIN CREATE TEMP TABLE x AS TABLE t; PERFORM FROM x; END') =>
		  qr/Line 1 cannot be checked: relation "x"/)
	{
		new_schema($session, $TABLE . $case->key);
		refuses($session, $case->key, $case->value);
	}

	new_schema($session, $TABLE . $READS_ID . 'CREATE TABLE log (t int);'
		  . plpgsql('g() RETURNS void', "DECLARE k int; c int; BEGIN\nSELECT max(id) INTO k FROM t;\n"
			  . "SELECT count(*) INTO c FROM t;\nINSERT INTO log SELECT id FROM t; END")
		  . plpgsql('good() RETURNS SETOF t', 'DECLARE r t; BEGIN FOR r IN TABLE t LOOP RETURN NEXT r; END LOOP; END'));
	keeps_answers($session, 'functions that are sound need no review',
		'SELECT g(); INSERT INTO t VALUES (7); SELECT count(*), sum(n) FROM good()' => ' 5|106');
	like(narrow_functions($session), qr/g\(\) .* Line 2 assigns an id to type integer/, 'health has an assignment');
	like(narrow_functions($session), qr/g\(\) .* "INSERT INTO log SELECT id FROM t" casts/, 'and an insert');
	unlike(narrow_functions($session), qr/Line 3|good/, 'but not what was so before');

	new_schema($session, $TABLE . $BROKEN);
	like("@{ widen($session, q[reviewed => '{fired(), ids()}'])->{notices} }",
		qr/01000 reviewed function \w+\.fired\(\) may not work/, 'a reviewed function that fails gets a warning');
	return;
}

SKIP:
{
	skip_for_lack_of('plpgsql_check', 1)
	  if !$session->query(q{SELECT 1 FROM pg_available_extensions WHERE name = 'plpgsql_check'});
	check_functions();
}

done_testing();
