# The rows are the truth: a scope follows them, and a commit looks for its numbers there.

use strict;
use warnings;

use HealthReport qw(new_schema cured finds healthy);
use List::Util qw(pairs);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main', conf => 'max_prepared_transactions = 1');
my ($session, $rival) = map { connect_to($node) } 1, 2;
my $TRIGGER = q{CREATE TRIGGER m BEFORE INSERT ON %s FOR EACH ROW EXECUTE FUNCTION seqlocal.number_rows('s', 'n', 'tenant');};
my $DEFAULT = q{ALTER TABLE %s ALTER n SET DEFAULT nextval('s');};
my $NEXT = 'INSERT INTO t DEFAULT VALUES RETURNING n';
my $IMPORT = 'INSERT INTO t (n) SELECT generate_series(2, 50)';
my $OWN_TRIGGER = q{CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN %s; RETURN NEW; END$$;
	CREATE TRIGGER z BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f();};

# Makes tables that are numbered from "s", by default just "t".
sub tables
{
	my ($numbering, $indexed, @names) = @_;
	my $schema = new_schema(
		$session, 'CREATE SEQUENCE s USING gapless;' . join q{},
		map {
			"CREATE TABLE $_ (n int, tenant int DEFAULT 1, k int UNIQUE, ref text, total int);" . sprintf($numbering, $_)
			  . "CREATE INDEX ON $_ (n); CREATE INDEX ON $_ (tenant, n);" x $indexed
		} @names ? @names : 't');

	$rival->query("SET search_path = $schema");
	return $schema;
}

# Runs statements, and returns their rows, and the SQLSTATEs of those that fail.
sub outcome
{
	my (@statements) = @_;

	return join q{ }, map { $_->{state} || map { @{$_} } @{ $_->{rows} } } map { $session->attempt($_) } @statements;
}

for my $variant (map { ([ $_, 1 ], [ $_, 0 ]) } $DEFAULT, $TRIGGER)
{
	my $by_trigger = $variant->[0] eq $TRIGGER;
	my $title = ($by_trigger ? 'trigger' : 'default') . ($variant->[1] ? q{} : ' without an index');
	my $draw = $by_trigger ? q{seqlocal.next_in('s', '1')} : q{nextval('s')};
	my $advance = $by_trigger ? q{seqlocal.advance('s', 9, '1')} : q{seqlocal.advance('s', 9)};
	my $LABEL = sprintf $OWN_TRIGGER, q{NEW.ref := 'INV-' || NEW.n};
	my $UPSERT = 'INSERT INTO t (k) VALUES (1), (1 + 1) ON CONFLICT (k) DO UPDATE SET';
	my $FIRST = 'INSERT INTO t (k) VALUES (1)';

	# name => [the outcome, and the same by trigger if that differs; statements]
	for my $case (
		pairs
		'an import' => [ '1 51', $NEXT, $IMPORT, $NEXT ],
		'an import in the same transaction' => [ '1 51 52', "$NEXT; $IMPORT; $NEXT", $NEXT ],
		'an import that is undone' => [ '1 51 2', "BEGIN; $NEXT; SAVEPOINT a; $IMPORT; $NEXT; ROLLBACK TO a; $NEXT; COMMIT" ],
		'an import, and a draw by hand' => [ '51', $IMPORT, "INSERT INTO t (n) VALUES ($draw) RETURNING n" ],
		'an import, and advance' => [ [ '9 51', '50 51' ], $IMPORT, "SELECT $advance", $NEXT ],
		'a number that comes amid the rows' =>
		  [ [ '55000 1', '1 2 3 4' ], 'INSERT INTO t (n) VALUES (DEFAULT), (2), (DEFAULT) RETURNING n', $NEXT ],
		'a number past the limit' => [ '1', 'ALTER SEQUENCE s MAXVALUE 9; INSERT INTO t (n) VALUES (10)', $NEXT ],
		'a leap of more than 2^32' =>
		  [ '9000000001', 'ALTER TABLE t ALTER n TYPE bigint; INSERT INTO t (n) VALUES (9e9)', $NEXT ],
		'a restart with rows' => [ '1 2 3', "$NEXT; ALTER SEQUENCE s RESTART; $NEXT", $NEXT ],
		'the last row is deleted' => [ '1 2', $NEXT, 'DELETE FROM t', $NEXT ],
		'a bare draw' => [ '55000 1', "SELECT $draw", $NEXT ],
		'a bare draw, prepared' => [ '55000 1', "BEGIN; SELECT $draw; PREPARE TRANSACTION 'p'", $NEXT ],
		'a draw that is stored later' =>
		  [ '1 2', "SELECT set_config('my.n', ${draw}::text, true); INSERT INTO t (n) VALUES (current_setting('my.n')::int)", $NEXT ],
		'a draw that is stored twice' => [ '55000 1', "INSERT INTO t (n) SELECT n FROM $draw n, generate_series(1, 2)", $NEXT ],
		'a draw before advance' => [ '55000', "SELECT $draw; SELECT $advance; $NEXT" ],
		'advance between draws' => [ '1 9 10', "$NEXT; SELECT $advance; $NEXT" ],
		'a row that its transaction deletes' => [ '55000 1', "$NEXT; DELETE FROM t", $NEXT ],
		'or a deferred trigger does' => [
			'55000', q{CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM t; RETURN NULL; END';
			CREATE CONSTRAINT TRIGGER d AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION f()}, $NEXT
		],
		'a table that is truncated' => [ '1 2 3', "$NEXT; TRUNCATE t; $NEXT", $NEXT ],
		'which hides no lost number' => [ '55000', "SELECT $draw; TRUNCATE t" ],
		'nor does another table' => [
			'55000', sprintf("CREATE TABLE u (LIKE t); $variant->[0]", 'u'), "$NEXT; TRUNCATE u; DELETE FROM t"
		],
		'nor a restart below rows' => [ '55000', "$NEXT; SELECT $draw; $NEXT; ALTER SEQUENCE s RESTART" ],
		'another increment between draws' => [ '1 11', "$NEXT; ALTER SEQUENCE s INCREMENT 10; $NEXT" ],
		'a table that is dropped' => [ '1', sprintf("CREATE TABLE u (LIKE t); $variant->[0]", 'u'), "$NEXT; DROP TABLE t" ],
		'a trigger changes the scope' =>
		  [ [ '1', '55000' ], sprintf($OWN_TRIGGER, 'NEW.tenant := 2'), $NEXT ],
		'a trigger changes the number' => [ '55000', sprintf($OWN_TRIGGER, 'NEW.n := NEW.n + 100'), $NEXT ],
		'a trigger inserts before its row' => [
			'1 3', sprintf($OWN_TRIGGER, 'IF NEW.k = 1 THEN INSERT INTO t (k) VALUES (2); END IF'), "$FIRST RETURNING n", $NEXT
		],
		'a label that DO UPDATE keeps' => [ '55000 2', $LABEL, $FIRST, "$UPSERT ref = excluded.ref", $NEXT ],
		'a label from a subquery' =>
		  [ '55000', $FIRST, "$UPSERT (ref, total) = (SELECT 'INV-' || excluded.n, 1)" ],
		'a label that it does not' => [ '3', $LABEL, $FIRST, "$UPSERT total = excluded.total", $NEXT ],
		'a label that is the conflict' => [
			'55000', "CREATE UNIQUE INDEX ON t (ref); INSERT INTO t (n, ref) VALUES (0, 'INV-1'); $LABEL",
			"$FIRST ON CONFLICT DO NOTHING"
		],
		'a total that DO UPDATE keeps' =>
		  [ '3', sprintf($OWN_TRIGGER, 'NEW.total := NEW.k * 2'), $FIRST, "$UPSERT total = excluded.total", $NEXT ],
		'a copy of the whole row' =>
		  [ '55000', sprintf($OWN_TRIGGER, 'NEW.ref := md5(NEW::text)'), $FIRST, "$UPSERT ref = excluded.ref" ],
		'a staging table' => [
			'1 2', 'CREATE TEMP TABLE staging (LIKE t INCLUDING DEFAULTS); INSERT INTO staging DEFAULT VALUES;
			INSERT INTO t TABLE staging RETURNING n; DROP TABLE staging', $NEXT
		])
	{
		my ($expected, @statements) = @{ $case->value };

		tables(@{$variant});
		is(outcome(@statements), ref $expected ? $expected->[$by_trigger] : $expected, "$title: " . $case->key);
	}

	tables(@{$variant}, qw(t u));
	is(outcome($IMPORT, 'INSERT INTO u (n) VALUES (70)', $NEXT), 71, "$title: two tables with old rows");

	for my $end (qw(COMMIT ROLLBACK))
	{
		tables(@{$variant});
		$rival->query("BEGIN; $IMPORT");
		$session->start("BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL client_min_messages = error; $NEXT");
		$session->wait_until_blocked($rival);
		$rival->query($end);
		is($session->result->{rows}[0][0], $end eq 'COMMIT' ? 51 : 1, "$title: a draw waits for an import's $end");
		is($session->query(q{SELECT count(*) FROM pg_locks WHERE relation = ANY (SELECT oid FROM pg_class WHERE relname ~ '^t(_|$)')
			AND mode = 'SIReadLock'; COMMIT}), 0, "$title: and takes no predicate lock");
	}

	tables(@{$variant});
	my $SCANS = q{SELECT pg_stat_get_xact_numscans('t'::regclass)};
	my @scans = $session->rows("$SCANS; INSERT INTO t (k, tenant) SELECT g / 2, g % 50 FROM generate_series(1, 999) g ON CONFLICT DO NOTHING;
		DO \$\$BEGIN FOR i IN 1 .. 99 LOOP INSERT INTO t DEFAULT VALUES; END LOOP; END\$\$; $SCANS");
	is($scans[1][0] - $scans[0][0], $variant->[1] ? 0 : 1, "$title: no scan for each row or statement");

	tables(@{$variant});
	$session->script($NEXT, $NEXT, 'DROP TABLE s_sl_counters');
	like("@{ $session->attempt($NEXT)->{notices} }", qr/has no table of counters/, "$title: lost counters give a warning");
	$rival->query("BEGIN; SELECT $draw");
	$session->start($NEXT);
	$session->wait_until_blocked($rival);
	$rival->script(q{INSERT INTO t (n) VALUES (4); PREPARE TRANSACTION 'p'}, q{ROLLBACK PREPARED 'p'});
	is($session->result->{rows}[0][0], 4, "$title: writers still take turns");
	local $HealthReport::WHERE = q{problem <> 'missing_index'};
	cured($session, 's missing_counters', qr/s_sl_counters is missing/, "$title: health sees that");
	is(outcome($NEXT), 5, "$title: and the numbers go on");
}

tables($DEFAULT, 0);
my $result = $session->attempt($NEXT);
like("@{ $result->{notices} }", qr/table "t" has no index for the numbers/, 'a scan gives a warning');
is_deeply($session->attempt($NEXT)->{notices}, [], 'once');
cured($session, 's missing_index', qr/all of column s\d+\.t\.n/, 'and a row of health');
like($session->attempt(q{INSERT INTO t (n) SELECT n FROM (SELECT nextval('s') n FROM generate_series(1, 99)) d WHERE n <> 80})->{message},
	qr/\Anumber 80 of sequence "s" is in no row/, 'the error names the missing number');
is(outcome(q{SELECT setval('s', nextval('s') - 1)}, $NEXT), '2 3', 'a draw that setval takes back is no gap');
is(outcome(q{ALTER TABLE t ALTER ref SET DEFAULT 'INV-' || currval('s'); INSERT INTO t (k) VALUES (1)},
		'INSERT INTO t (k) VALUES (1) ON CONFLICT (k) DO UPDATE SET ref = excluded.ref'),
	'55000', 'a label from currval');

tables($TRIGGER, 1);
like($session->attempt(q{INSERT INTO t (n) SELECT n FROM seqlocal.next_in('s', '01') n, generate_series(1, 2)})->{message},
	qr/\Anumber 1 of scope '1' of sequence "s" is in more than one row/, 'and the repeated one, with the usual spelling of its scope');
is(outcome(q{SELECT nextval('s')}, (q{SELECT seqlocal.next_in('s', 'no tenant')}) x 2),
	'55000 1 2', 'nextval has no place among scopes, and a scope that no row can have is unbound');
is(outcome("CREATE TABLE u (n int, tenant text); INSERT INTO u VALUES (7, '1');" . sprintf($TRIGGER, 'u'),
		"INSERT INTO u (tenant) VALUES ('a') RETURNING n; $NEXT"),
	'1 8', 'two tables whose scopes differ in type');

# A new session has fewer hooks.
for my $method (qw(gapless ordered))
{
	my $schema = new_schema(
		$session, "CREATE SEQUENCE s USING $method; CREATE TABLE t (n int DEFAULT nextval('s'), k int UNIQUE);
		CREATE TABLE p (k int) PARTITION BY LIST (k); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1, 2);
		CREATE TABLE p2 PARTITION OF p DEFAULT; INSERT INTO p VALUES (1), (2), (2), (3), (3), (4)");

	connect_to($node, search_path => $schema, 'seqlocal.reuse_on_conflict' => 'on')->query($_)
	  for 'WITH x AS (INSERT INTO t (k) VALUES (1), (1) ON CONFLICT DO NOTHING) SELECT 1',
	  'INSERT INTO t (k) SELECT k FROM p ON CONFLICT DO NOTHING';
	is(outcome($NEXT), 5, "$method: an upsert in WITH, and one from partitions, use no number");
}
my $schema = tables($TRIGGER, 1);
$session->query(sprintf($OWN_TRIGGER, q{NEW.ref := 'INV-' || NEW.n}) . 'INSERT INTO t (k) VALUES (1)');
connect_to($node, search_path => $schema)->query('WITH x AS (INSERT INTO t (k) VALUES (1) ON CONFLICT DO NOTHING) SELECT 1');
is(outcome($NEXT), 2, 'nor does one with a trigger');

# Only the partition of the scope is read.
$schema = new_schema(
	$session, 'CREATE SEQUENCE s USING gapless; CREATE TABLE t (n int, tenant int DEFAULT 1) PARTITION BY LIST (tenant);
	CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1); CREATE TABLE t2 PARTITION OF t DEFAULT;' . sprintf $TRIGGER, 't');
$rival->query("BEGIN; LOCK $schema.t2");
is(outcome("SET LOCAL lock_timeout = '5s'; $NEXT"), 1, q{a lock on another scope's partition holds up no draw});
$rival->query('COMMIT');

is(outcome("$NEXT; ALTER TABLE t DETACH PARTITION t1"), 2, 'a partition can be detached after it has got a number');

$schema = new_schema(
	$session, 'CREATE SEQUENCE s USING gapless; CREATE TABLE t (n int, k int DEFAULT 1) PARTITION BY LIST (k);
	CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1); CREATE TABLE t2 AS SELECT 1 AS n, 2 AS k;' . sprintf $DEFAULT, 't');
$session->query("BEGIN; $NEXT");
$rival->query("ALTER TABLE $schema.t ATTACH PARTITION $schema.t2 DEFAULT");
is(outcome('COMMIT'), '55000', 'a commit looks into a partition that has been attached meanwhile');

# A stranger can name any sequence in a default.
$schema = tables($DEFAULT, 1);
$session->query("CREATE ROLE stranger; GRANT ALL ON SCHEMA $schema TO stranger");
$rival->script(q{SET ROLE stranger; CREATE TABLE mine (n int DEFAULT nextval('s')); INSERT INTO mine VALUES (1), (99)},
	'BEGIN; LOCK mine');
is(outcome("SET LOCAL lock_timeout = '5s'; $NEXT", q{SELECT row_count FROM seqlocal.audit('s')}),
	'1 1', q{a stranger's table neither moves a sequence nor holds it up});
$rival->query('COMMIT; RESET ROLE');
is(outcome('DELETE FROM mine; INSERT INTO mine DEFAULT VALUES RETURNING n'), 2, 'but it can hold a number that was drawn for it');

$schema = tables($TRIGGER, 1);
$session->query("GRANT ALL ON SCHEMA $schema TO stranger");
$rival->query(q{SET ROLE stranger; CREATE TABLE mine (n bigint DEFAULT seqlocal.next_in('s', 'x')); RESET ROLE});
is(outcome(q{SELECT seqlocal.advance('s', 499, '01')}, $NEXT), '499 500', q{nor does it change how a scope is spelled});

new_schema($session, 'CREATE SEQUENCE s USING gapless');
my $LOOSE = q{SELECT seqlocal.next_in('s', 'x')};
finds($session, 's unbound', qr/no integer column/, 'a sequence without a column');
is(outcome(q{SELECT nextval('s')}, $LOOSE, 'DROP TABLE s_sl_counters', q{SELECT nextval('s')}, $LOOSE),
	'1 1 55000 55000', 'it just counts, and fails without its counters');
is( outcome('ALTER SEQUENCE s SET ACCESS METHOD gapless', q{SELECT nextval('s')}, $LOOSE, q{SELECT seqlocal.advance('s', 1, 'x')},
		$LOOSE, $LOOSE =~ s/'x'/'y'/r, q{DELETE FROM s_sl_counters WHERE NOT scoped AND scope = 'lost'}, $LOOSE =~ s/'x'/'y'/r),
	'2 55000 1 2 55000 1', 'a new table starts no scope over by itself');
finds($session, 's unbound', qr/numbers of its scopes/, 'scopes without a column');

done_testing();
