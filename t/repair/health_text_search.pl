# health finds the code that a seqlocal sequence's blocks would break.

use strict;
use warnings;

use HealthReport qw(new_schema finds cured healthy problems);
use List::Util qw(pairs);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

# Every schema has the same names, so none may be taken for another's.
my $SETUP = q{
	CREATE SEQUENCE s; CREATE SEQUENCE s2; CREATE SEQUENCE "It's ""odd""";
	CREATE TABLE t (id serial, n bigint);};

# t/repair/health_uses.pl is about the rows that say where values may go.
local $HealthReport::WHERE = q{detail !~ 'draws from|feeds no known'};

my $node =
  start_node('main', conf => 'seqlocal.default_access_method = seqlocal');
my $session = connect_to($node, quote_all_identifiers => 'off');

sub plpgsql
{
	my ($statements, $declarations) = @_;

	return 'CREATE FUNCTION f(seq text) RETURNS void LANGUAGE plpgsql AS $$ DECLARE '
	  . ($declarations // 'v bigint; i int;')
	  . " BEGIN $statements; END \$\$";
}

# name => [SQL, what the detail says, the sequence if it is not s]
my @uses = (
	'a select from the sequence' => [
		plpgsql(q{SELECT LAST_VALUE INTO v FROM S; PERFORM nextval('s2')}),
		'function \S+f\(text\) uses its last_value'
	],
	'pg_sequence_last_value' =>
	  [ plpgsql(q{v := pg_sequence_last_value('s')}), 'last_value' ],
	'pg_get_serial_sequence' => [
		plpgsql(
			q{v := pg_sequence_last_value(pg_get_serial_sequence(current_schema || '.t', 'id'))}
		),
		'last_value',
		't_id_seq'
	],
	'an odd name in a string' => [
		plpgsql(q{v := pg_sequence_last_value('"It''s ""odd"""')}),
		'last_value', q{"It's ""odd"""}
	],
	'a view' => [
		'CREATE VIEW v AS SELECT * FROM t WHERE n <= (SELECT last_value FROM s)',
		'view \S+v uses its last_value'
	],
	'a view of pg_sequences' => [
		q{CREATE VIEW v AS SELECT last_value FROM pg_sequences WHERE sequencename = 's'},
		'last_value'
	],
	'a materialized view' => [
		q{CREATE MATERIALIZED VIEW v AS SELECT pg_sequence_last_value('s')},
		'last_value'
	],
	'BEGIN ATOMIC' => [
		q{CREATE FUNCTION f() RETURNS bigint BEGIN ATOMIC SELECT nextval('s') % 8; END},
		'low bits'
	],
	'% in a function' => [
		plpgsql(q{SELECT nextval('s') % 1024 INTO v; i := nextval('s2')}),
		'low bits'
	],
	'& after a cast' =>
	  [ plpgsql(q{v := (pg_catalog.nextval('s'::regclass))::int & 1023}), 'low bits' ],
	'mod' => [ plpgsql(q{v := MOD(nextval('s'), 1024)}), 'low bits' ],
	'a cast to bit' => [ plpgsql(q{PERFORM nextval('s')::bit(10)}), 'low bits' ],
	'an assigned variable' =>
	  [ plpgsql(q{v := nextval('s'); i := nextval('s2'); v := v % 1024}), 'low bits' ],
	'an initialized variable' =>
	  [ plpgsql('v := v & 1023', q{v bigint := nextval('s');}), 'low bits' ],
	'SELECT INTO a variable' =>
	  [ plpgsql(q{SELECT nextval('s') INTO v; v := mod(v, 1024)}), 'low bits' ],);

# name => SQL
my @innocent = (
	'a plain draw' => plpgsql(q{v := nextval('s')}),
	'% of something else' => plpgsql(
		q{v := nextval('s'); IF i % 1000 = 0 THEN RAISE NOTICE '%', v; END IF}),
	'the window function' =>
	  plpgsql(q{PERFORM last_value (n) OVER (), 's' FROM t}),
	'a view of all sequences' => 'CREATE VIEW v AS TABLE pg_sequences',
	'a builtin sequence' => 'ALTER SEQUENCE s SET ACCESS METHOD builtin;'
	  . plpgsql('SELECT last_value INTO v FROM s'),);

for my $case (pairs @uses)
{
	my ($sql, $detail, $sequence) = @{ $case->value };

	new_schema($session, "$SETUP $sql");
	cured($session, ($sequence // 's') . ' needs_ordered',
		qr/^A text search .*$detail/, $case->key);
}
for my $case (pairs @innocent)
{
	new_schema($session, $SETUP . $case->value);
	healthy($session, $case->key);
}

# Such a column cannot be compared with its sequence either.
my $schema = new_schema($session,
	"$SETUP ALTER TABLE t ALTER n SET DEFAULT 5 << 10 | nextval('s') % 1024");
$session->query('SET quote_all_identifiers = on');
$session->query('SET standard_conforming_strings = off')
  if $session->query('SHOW server_version_num') < 190_000;
is( problems($session),
	qq{"s" needs_ordered\n"s" not_checked},
	'a default, whatever the settings');
$session->query('RESET quote_all_identifiers; RESET standard_conforming_strings');

$schema = new_schema($session,
	"$SETUP CREATE VIEW public.far AS SELECT last_value FROM s2, t");
finds($session, 's2 needs_ordered', qr/view public\.far/, 'another schema');

my $locker = connect_to($node);
$locker->query("BEGIN; LOCK $schema.t");
like(
	$session->query(
		"SET LOCAL lock_timeout = 10; SELECT * FROM seqlocal.health('$schema')"),
	qr/^\|not_checked\|The text of view public\.far could not be read/m,
	'a view whose table is locked');
$locker->query('ROLLBACK');

new_schema($session, $SETUP . plpgsql('v := pg_sequence_last_value(seq)'));
healthy($session, 'a function that names no sequence');

new_schema($session,
	q{SET LOCAL seqlocal.node_id = 1; CREATE SEQUENCE s USING snowflake;}
	  . plpgsql(q{v := nextval('s') & 65535}));
$session->query('SET seqlocal.node_id = 1');
cured($session, 's needs_ordered', qr/low bits.* gives up/, 'snowflake');
is($session->query(q{SELECT count(DISTINCT nextval('s') & 7) FROM generate_series(1, 8)}),
	8, 'snowflake: the cure makes the low bits dense');

done_testing();
