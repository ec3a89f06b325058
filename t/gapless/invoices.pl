# add_numbering and audit, and the manual's examples of them

use strict;
use warnings;

use HealthReport qw(new_schema finds healthy);
use List::Util qw(pairs);
use Manual qw(examples);
use PostgreSQL::Test::Utils qw(slurp_file);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main', conf => 'max_prepared_transactions = 1');
my ($session, $rival) = map { connect_to($node) } 1, 2;
my $TABLE = q{CREATE TABLE i (k int, tenant int DEFAULT 1, status text DEFAULT 'final', n int, PRIMARY KEY (k, tenant))};
my $PARTS = 'PARTITION BY LIST (k); CREATE TABLE i1 PARTITION OF i FOR VALUES IN (1);
	CREATE TABLE i2 (n int, status text, tenant int NOT NULL, k int NOT NULL); ALTER TABLE i ATTACH PARTITION i2 DEFAULT';
my $NUMBERS = q{SELECT string_agg(k || ':' || coalesce(n::text, '-'), ' ' ORDER BY k) FROM i};

sub numbered
{
	my ($options, $more) = @_;
	my $schema = new_schema($session,
		"$TABLE ${\ ($more // q{})}; SELECT seqlocal.add_numbering('i', 'n', '{tenant}', \$\$status = 'final'\$\$ $options)");

	$rival->query("SET search_path = $schema");
	return $schema;
}

# Runs an example statement by statement, and returns its rows other than commands.
sub run_example
{
	my ($heading) = @_;
	my @statements = split /;(?: *--.*)?\n/, (examples('gapless.md', $heading, 1))[0];

	return join q{ }, grep { !/;\z/ } map { split /\n/, $session->query($_), -1 } @statements;
}

new_schema($session, q{});
is(run_example('Numbers without gaps'), '1 2 1', 'the first example');
is(run_example('Drafts, years and labels'), '2026-000001', 'a label');
is( $session->query(q{INSERT INTO bills (status, issued_on, number)
	VALUES ('final', '2026-05-05', 1234566), ('final', '2026-06-06', NULL), ('final', '2027-01-01', NULL) RETURNING label}),
	"2026-1234566\n2026-1234567\n2027-000001", 'it grows with its number, and each year starts over');
is(run_example('Many writers in one scope'), '1', 'at_commit');
is(run_example('Import'), '5', 'an import');
is( run_example('Audit'),
	join(q{ }, map { s/ \| /|/gr } slurp_file('docs/gapless.md') =~ /^\| (\d .*) \|$/mg),
	'the audit is as printed');
is(run_example('Scopes') =~ s/ \w+_number_seq\|(?:20\d\d|)\|\d+//gr,
	'499 invoices_number_seq|7|2 invoices_number_seq|9|5 invoices_number_seq|10|499', 'advance and restart_scope');
is($session->query('INSERT INTO invoices (tenant_id) VALUES (8), (10) RETURNING number'),
	"2\n500", 'a restarted scope goes on above its rows');
is( $session->query(q{SELECT setval('orders_number_seq', 99); INSERT INTO orders DEFAULT VALUES;
	SET CONSTRAINTS ALL IMMEDIATE; SELECT max(number) FROM orders}),
	"99\n100", 'one series is that of nextval, and can be numbered before the commit');

# An index that the table has already => how many it has afterwards, beside its key
for my $case (pairs
	'INDEX ON i (tenant, n)' => 2,
	'UNIQUE INDEX ON i (tenant, n, k)' => 2,
	'UNIQUE INDEX ON i (tenant, n) WHERE k > 5' => 2,
	'UNIQUE INDEX ON i (tenant, n) INCLUDE (k)' => 1,
	'INDEX ON i (tenant, n); CREATE UNIQUE INDEX ON i (tenant, n) WHERE n IS NOT NULL' => 2)
{
	numbered(q{}, '; CREATE ' . $case->key);
	$session->query('INSERT INTO i (k) VALUES (1)');
	is( $session->attempt('INSERT INTO i (k, n) VALUES (2, 1)')->{state} . q{ }
		  . $session->query(q{SELECT count(*) FROM pg_index WHERE indrelid = 'i'::regclass AND NOT indisprimary}),
		'23505 ' . $case->value,
		'no row brings a number twice, beside ' . $case->key);
}
numbered(q{}, "$PARTS; CREATE INDEX ON i (tenant, n)");
is($session->query(q{SELECT count(*) FROM pg_index WHERE indrelid = 'i'::regclass AND NOT indisprimary}),
	1, 'an index that cannot be unique is not made twice');

new_schema($session, "$TABLE; INSERT INTO i (k, n) VALUES (1, 1), (2, 1)");
is($session->attempt(q{SELECT seqlocal.add_numbering('i', 'n', '{tenant}')})->{state}, '23505', 'old rows that repeat a number');
is( $session->script(
		$session->query(q{SELECT seqlocal.add_numbering('i', 'n', '{tenant}', dry_run => true)}) =~ s/UNIQUE //r,
		'INSERT INTO i (k) VALUES (3) RETURNING n'),
	2, 'can be numbered as the manual says');

for my $variant (map { ([ $_, q{} ], [ $_, $PARTS ]) } q{}, ', at_commit => true')
{
	my $title = ($variant->[0] ? 'at commit' : 'at once') . ($variant->[1] && ', partitioned');
	my $FINALISE = q{UPDATE i SET status = 'final' WHERE k = };

	numbered(@{$variant});
	$session->script(q{INSERT INTO i (k, status) SELECT generate_series(1, 5), 'draft'},
		(map { $FINALISE . $_ } 3, 1, 3, 4, 1), 'DELETE FROM i WHERE k = 5');
	is($session->query($NUMBERS), '1:2 2:- 3:1 4:3', "$title: drafts are numbered as they are finalised, once");

	$rival->query("BEGIN; ${FINALISE}2");
	$session->start("${FINALISE}2");
	$session->wait_until_blocked($rival);
	$rival->query('COMMIT');
	is($session->result->{state} . $session->query($NUMBERS), '1:2 2:4 3:1 4:3', "$title: also by two sessions");

	$session->script(
		q{UPDATE i SET n = NULL, status = 'draft'},
		'UPDATE i SET k = 9 WHERE k = 1',
		q{INSERT INTO i (k, status) VALUES (5, 'draft'), (1, 'draft')},
		q{INSERT INTO i (k) VALUES (2), (5), (6) ON CONFLICT (k, tenant) DO UPDATE SET status = excluded.status},
		q{UPDATE i SET k = 7, status = 'final' WHERE k = 1},
		q{BEGIN; INSERT INTO i (k) VALUES (8); PREPARE TRANSACTION 'p'}, q{COMMIT PREPARED 'p'});
	is($session->query($NUMBERS), '2:4 3:1 4:3 5:5 6:6 7:7 8:8 9:2', "$title: nulls, upserts and moves keep the numbers");
	$session->query(q{INSERT INTO i (k, n) VALUES (2, NULL), (3, 1) ON CONFLICT (k, tenant) DO UPDATE SET n = excluded.n;
		INSERT INTO i (k, status) VALUES (10, 'draft'), (11, 'draft');
		INSERT INTO i (k) VALUES (4), (10) ON CONFLICT (k, tenant)
		DO UPDATE SET n = coalesce(i.n, excluded.n), status = excluded.status WHERE i IS DISTINCT FROM excluded;
		INSERT INTO i (k) VALUES (11) ON CONFLICT (k, tenant) DO UPDATE SET n = excluded.n});
	is($session->query($NUMBERS), '2:4 3:1 4:3 5:5 6:6 7:7 8:8 9:2 10:9 11:-', "$title: so does an upsert of every column");
	is( $session->query(q{INSERT INTO i (k, n) VALUES (2, NULL), (3, 1), (4, 99) ON CONFLICT (k, tenant)
		DO UPDATE SET status = 'final' WHERE excluded.n IS NULL OR excluded.n = i.n RETURNING k, n}),
		"2|4\n3|1", "$title: its condition sees the number that was sent");
	is($session->attempt($_)->{state}, '23001', "$title: $_")
	  for 'WITH gone AS (DELETE FROM i WHERE k = 2 RETURNING n) INSERT INTO i (k, n) SELECT 20, n FROM gone',
	  'UPDATE i SET n = 20 WHERE k = 2', 'UPDATE i SET tenant = 2, n = NULL WHERE k = 2',
	  'UPDATE i SET k = 1, n = 20 WHERE k = 2', 'DELETE FROM i WHERE k = 8',
	  'MERGE INTO i USING (VALUES (3)) v (key) ON k = key WHEN MATCHED THEN DELETE';
	is( $session->script('TRUNCATE i', 'INSERT INTO i (k) VALUES (1)', $NUMBERS, 'TRUNCATE i RESTART IDENTITY',
			'INSERT INTO i (k) VALUES (1)', $NUMBERS),
		"1:10\n1:1", "$title: only RESTART IDENTITY starts over");
	$session->script(q{SELECT seqlocal.widen('i_n_seq')}, 'INSERT INTO i (k) VALUES (2)');
	is($session->query("$NUMBERS; SELECT DISTINCT pg_typeof(n) FROM i"), "1:1 2:2\nbigint", "$title: widen");
	healthy($session, "$title: all is well");
}

numbered(', at_commit => true');
$rival->query('BEGIN; INSERT INTO i (k) VALUES (1)');
$session->script(q{SET lock_timeout = '10s'}, 'INSERT INTO i (k) VALUES (2)', 'RESET lock_timeout');
$rival->query(q{INSERT INTO i (k) VALUES (3), (4), (5); DELETE FROM i WHERE k = 3;
	UPDATE i SET status = 'draft' WHERE k = 4; UPDATE i SET tenant = 2 WHERE k = 5; COMMIT});
is($session->query($NUMBERS), '1:2 2:1 4:- 5:1', 'at commit: nobody waits before, and the last version of a row counts');

my $FUNCTION = q{CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN %s; END';
	CREATE TRIGGER "%s" BEFORE %s ON i FOR EACH ROW EXECUTE FUNCTION f();};
for my $body ('RETURN NULL', 'RETURN OLD', 'NEW.tenant := 3; RETURN NEW')
{
	is($session->attempt(sprintf($FUNCTION, $body, 'z', 'UPDATE') . 'INSERT INTO i (k) VALUES (6)')->{state},
		'55000', "at commit: a trigger that does $body");
}

numbered(q{});
is( $session->query(
		sprintf($FUNCTION, 'NEW.tenant := 2; RETURN NEW', 'zzz', 'INSERT') . 'INSERT INTO i (k) VALUES (1), (2) RETURNING tenant, n'),
	"2|1\n2|2", q{the user's trigger sets the scope first});
is( $session->attempt('DROP FUNCTION f CASCADE;' . sprintf($FUNCTION, 'NEW.n := 9; RETURN NEW', '~~', 'UPDATE') . 'UPDATE i SET k = k WHERE k = 1')->{state},
	'23001', 'one that comes later still cannot change a number');

numbered(', allow_delete => true', "; INSERT INTO i (k, n) VALUES (1, 7)");
is( $session->script('TRUNCATE i', q{INSERT INTO i VALUES (2, 2, 'draft', 20), (3, 3, 'draft', NULL)},
		'UPDATE i SET n = 30 WHERE k = 3', q{INSERT INTO i VALUES (2, 2, 'final', 99) ON CONFLICT DO NOTHING}, 'DELETE FROM i',
		'INSERT INTO i VALUES (1, 1), (2, 2), (3, 3)', $NUMBERS),
	'1:8 2:21 3:31', 'numbers that were there before, or that rows have brought, count as issued');
is($session->attempt('INSERT INTO i (k, tenant, n) VALUES (5, NULL, 5)')->{state}, '22004', 'such a row needs a scope');
$rival->query('BEGIN; INSERT INTO i (k, n) VALUES (5, 9)');
$session->start('INSERT INTO i (k) VALUES (6) RETURNING n');
$session->wait_until_blocked($rival);
$rival->query('INSERT INTO i (k) VALUES (7); COMMIT');
is($session->result->{rows}[0][0], 11, 'and holds it, so that its transaction can go on to draw');

is($session->attempt($_->key)->{state}, $_->value, $_->key)
  for pairs 'ALTER TABLE i DROP status CASCADE' => '2BP01', 'CREATE TABLE child () INHERITS (i)' => '0A000',
  'SET LOCAL check_function_bodies = off; ALTER SEQUENCE i_n_seq OWNED BY NONE; INSERT INTO i (k) VALUES (8)' => '55000';
$session->query('ALTER TABLE i DISABLE TRIGGER "~n_number"');
finds($session, 'i_n_seq unbound', qr/is disabled/, 'a disabled trigger');

my $UPSERT = 'INSERT INTO i (k) VALUES (1) ON CONFLICT (k, tenant) DO UPDATE SET n = excluded.n';
numbered(', allow_delete => true', $PARTS);
is($session->query(q{INSERT INTO i VALUES (1, 1, 'final', NULL), (2, 1, 'void', 2), (3, 1, 'final', NULL) RETURNING n}),
	"1\n2\n3", 'a row that does not meet the condition can bring a number too');
is( $session->query(
		'BEGIN;' . sprintf($FUNCTION, 'NEW.status := NEW.n; RETURN NEW', 'a', 'UPDATE') . "$UPSERT RETURNING status IS NULL, n; ROLLBACK"),
	't|1', q{an upsert does not show the user's trigger a number that it does not keep});
is($session->attempt(sprintf($FUNCTION, 'NEW.n := NULL; RETURN NEW', 'a', 'INSERT') . 'UPDATE i SET k = 9 WHERE k = 1')->{state},
	'23001', 'a move to another partition is no deletion');
is( $session->script(
		'CREATE TABLE i3 (LIKE i); INSERT INTO i3 VALUES (50, 5, NULL, 50); ALTER TABLE i ATTACH PARTITION i3 FOR VALUES IN (50)',
		'DROP TABLE i3', 'INSERT INTO i (k, tenant) VALUES (4, 5) RETURNING n'),
	51, 'the numbers of an attached partition count as issued');
is( $session->script(
		'DROP INDEX i_tenant_n_idx; CREATE TABLE i3 PARTITION OF i FOR VALUES IN (50)',
		'INSERT INTO i (k, tenant) VALUES (5, 5); ALTER TABLE i DETACH PARTITION i3; INSERT INTO i3 VALUES (50, 5, NULL, 70);
		 ALTER TABLE i ATTACH PARTITION i3 FOR VALUES IN (50)',
		'DROP TABLE i3', 'INSERT INTO i (k, tenant) VALUES (6, 5) RETURNING n'),
	71, 'also without an index, in a transaction that has drawn');

numbered(q{}, $PARTS);
is( $session->script(
		'INSERT INTO i (k) VALUES (1), (2), (3)',
		'ALTER TABLE i DETACH PARTITION i2; CREATE TABLE i3 PARTITION OF i FOR VALUES IN (3);
		 WITH moved AS (DELETE FROM i2 WHERE k = 3 RETURNING k, n) INSERT INTO i (k, n) TABLE moved;
		 ALTER TABLE i ATTACH PARTITION i2 DEFAULT; INSERT INTO i (k) VALUES (4)', $NUMBERS),
	'1:1 2:2 3:3 4:4', 'a partition is split as the manual says');
is( $session->attempt(q{CREATE FUNCTION tell() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN NOTIFY schema; END';
	CREATE EVENT TRIGGER tell ON sql_drop EXECUTE FUNCTION tell(); DROP TRIGGER "~n_number" ON i; DROP EVENT TRIGGER tell})->{state},
	q{}, 'a trigger can be dropped by name, also under an event trigger');
finds($session, 'i_n_seq unbound', qr/or missing/, 'and health says so');

new_schema(
	$session, q{CREATE TABLE i (k int PRIMARY KEY, tenant int, is_final bool, m int, n int, label text GENERATED ALWAYS AS ('I' || n::text) STORED);
	SELECT seqlocal.add_numbering('i', c, '{tenant}', 'is_final') FROM unnest('{m,n}'::name[]) c; CREATE TABLE log (k int);
	INSERT INTO i VALUES (1, 1, false), (2, 2, true), (3, 2, false)});
my $ALL = 'INSERT INTO i VALUES (%d, 2, true) ON CONFLICT (k) DO UPDATE SET m = excluded.m, n = excluded.n';
is($session->query(sprintf($ALL, 1) . q{, is_final = true RETURNING m, n}), '1|1', 'an upsert of two numbers keeps neither offer');
is($session->query(sprintf($ALL, 2) . ' WHERE num_nulls(excluded.m, excluded.n, excluded.label) = 3 RETURNING m, n'),
	'1|1', 'its condition sees neither, and no label');
is( $session->query(
		'WITH w AS (INSERT INTO log VALUES (1) RETURNING k)' . sprintf($ALL, 3) . ' WHERE EXISTS (TABLE w) RETURNING num_nulls(m, n)'),
	2, 'a draft keeps none after a subquery that writes');

is($session->query(sprintf($ALL, 3) =~ s/m = excluded.m/m = coalesce(excluded.m, 500)/r . ' RETURNING m, n'),
	'500|', 'an expression of SET sees no offer');
$session->query(q{CREATE FUNCTION credit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO i VALUES (9, 2, true); RETURN NEW; END';
	CREATE TRIGGER credit BEFORE UPDATE ON i FOR EACH ROW EXECUTE FUNCTION credit()});
is($session->query(sprintf($ALL, 2) . '; SELECT n FROM i WHERE k = 9'), 2, 'a row that its trigger inserts gets the number instead');

numbered(q{}, '; CREATE DOMAIN label AS text NOT NULL; ALTER TABLE i ADD l label GENERATED ALWAYS AS (n::text) STORED');
is($session->script("$UPSERT RETURNING l", "$UPSERT RETURNING l"), "1\n1", 'an upsert beside a label that cannot be null');

numbered(q{});
$session->query(sprintf($FUNCTION, 'NEW.status := 0; RETURN NEW', '~~late', 'INSERT') =~ s/EXECUTE/WHEN (new.n > 1) EXECUTE/r . $UPSERT);
is($session->attempt($UPSERT . $_->key)->{state}, $_->value, 'a later trigger has read the offer: SET n' . $_->key)
  for pairs q{} => q{}, ', status = excluded.status' => '55000', q{ WHERE excluded.status = '0'} => '55000';

numbered(', at_commit => true', $PARTS);
is($session->attempt('INSERT INTO i (k) VALUES (1); ALTER TABLE i DETACH PARTITION i1')->{state},
	'55006', 'rows that wait for their numbers cannot be detached');

new_schema($session, q{CREATE TABLE i (country char(3), n int); SELECT seqlocal.add_numbering('i', 'n', '{country}')});
is($session->query(q{INSERT INTO i VALUES ('NL'), ('NL ') RETURNING n; SELECT scope FROM seqlocal.audit('i_n_seq')}),
	"1\n2\nNL", 'a scope of type character');
$session->query('DROP TRIGGER "~n_check" ON i');
finds($session, 'i_n_seq unbound', qr/or missing/, 'a guard that has been dropped');

new_schema($session, q{CREATE TABLE i (tenant int, n int); INSERT INTO i VALUES (NULL, 2);
	SELECT seqlocal.add_numbering('i', 'n', '{tenant}', allow_delete => true)});
is($session->script('UPDATE i SET tenant = 7', 'DELETE FROM i', 'INSERT INTO i VALUES (7) RETURNING n'),
	3, 'an old row that gets its scope counts from then on');

# A detach that has been interrupted leaves a partition without ancestors.
numbered(q{}, 'PARTITION BY LIST (k); CREATE TABLE i1 PARTITION OF i FOR VALUES IN (1); CREATE SEQUENCE own USING gapless;
	ALTER TABLE i ADD m int; CREATE TRIGGER m BEFORE INSERT ON i1 FOR EACH ROW EXECUTE FUNCTION seqlocal.number_rows(own, m)');
$rival->query('BEGIN; TABLE i');
$session->query(q{SET statement_timeout = '200ms'});
is($session->attempt('ALTER TABLE i DETACH PARTITION i1 CONCURRENTLY')->{state}, '57014', 'a detach is interrupted');
$rival->query('COMMIT');
is( $session->script('RESET statement_timeout', 'ALTER SEQUENCE own RENAME TO mine', 'ALTER SEQUENCE i_n_seq RENAME TO theirs',
		'INSERT INTO i1 (k) VALUES (1) RETURNING n, m'),
	'1|1', 'and its triggers still follow their sequences');

numbered(', allow_delete => true');
is( $session->script('INSERT INTO i (k) VALUES (1), (2)', 'DELETE FROM i WHERE k = 2', 'INSERT INTO i (k) VALUES (3)', $NUMBERS),
	'1:1 3:3', 'allow_delete does not issue a number again');
is( $session->script(q{DELETE FROM i; SELECT seqlocal.restart_scope('i_n_seq', '1')}, 'SELECT count(*) FROM i_n_seq_sl_counters',
		'INSERT INTO i (k) VALUES (1)', q{BEGIN; DELETE FROM i; SELECT seqlocal.restart_scope('i_n_seq', '1'); ROLLBACK},
		'DELETE FROM i', 'INSERT INTO i (k) VALUES (2)', $NUMBERS),
	"0\n2:2", 'restart_scope removes a counter, unless it is rolled back');

my $ODD = q{CREATE TABLE "it's ""i""" ("a b" text, "N" smallint)};
my $ADD = q{SELECT * FROM seqlocal.add_numbering('"it''s ""i"""', 'N', '{"a b"}', $$NEW."a b" <> '\'$$, dry_run => %s)};
new_schema($session, $ODD);
my $commands = $session->query('SET TRANSACTION READ ONLY;' . sprintf $ADD, 'true');
is($session->query('BEGIN;' . sprintf($ADD, 'false') . '; ROLLBACK'), $commands, 'a dry run gives the commands');
is($session->query(qq{$commands INSERT INTO "it's ""i""" VALUES ('x'), ('\\'), ('x') RETURNING "N"}),
	"1\n\n2", 'which can be pasted, with odd names');

new_schema(
	$session, "CREATE DOMAIN whole int NOT NULL; $TABLE; ALTER TABLE i ADD d int DEFAULT 0, ADD nn int NOT NULL, ADD f float8, ADD s serial, ADD dom whole,
	ADD g int GENERATED ALWAYS AS (n / 10) STORED; CREATE VIEW v AS TABLE i;
	CREATE TABLE p (n int) PARTITION BY RANGE (n); CREATE TABLE base (n int); CREATE TABLE child () INHERITS (base);
	CREATE TABLE done (n int); SELECT seqlocal.add_numbering('done', 'n'); CREATE ROLE clerk");
for my $case (
	pairs
	q{NULL, 'n'} => '22004', q{'i', 'n', '{NULL}'} => '22004', q{0, 'n'} => '42P01',
	q{'v', 'n'} => '42809', q{'i', 'none'} => '42703', q{'i', 'n', '{ctid}'} => '42703',
	q{'i', 'status'} => '42804', q{'i', 'd'} => '42P17', q{'i', 's'} => '42P17', q{'i', 'g'} => '42P17',
	q{'i', 'n', '{g}'} => '42P17', q{'i', 'n', '{n}'} => '42701', q{'i', 'n', '{k, k}'} => '42701',
	q{'i', 'n', '{f}'} => '0A000', q{'p', 'n'} => '0A000', q{'base', 'n'} => '0A000', q{'done', 'n'} => '42710',
	q{'i', 'dom'} => '42P16', q{'i', 'nn', condition => 'k > 0'} => '42P16', q{'i', 'nn', at_commit => true} => '42P16',
	(map { ("'i', 'n', condition => '$_'" => '42601') } q{}, '*', 'k >', 'true; DROP TABLE i', 'true) OR (true', 'true FROM i', 'true, true'),
	q{'i', 'n', condition => 'k'} => '42804', q{'i', 'n', condition => 'none'} => '42703',
	q{'i', 'n', condition => 'g > 0'} => '0A000', q{'i', 'n', condition => '(SELECT true)'} => '0A000')
{
	is($session->attempt('SELECT seqlocal.add_numbering(' . $case->key . ", dry_run => $_)")->{state},
		$case->value, 'add_numbering(' . $case->key . "), with dry_run $_") for qw(true false);
}

my $schema = numbered(', at_commit => true');
$session->query("GRANT USAGE ON SCHEMA $schema TO clerk; GRANT INSERT ON i TO clerk");
is($session->attempt(q{SET LOCAL ROLE clerk; SELECT seqlocal.add_numbering('i', 'k')})->{state}, '42501', 'it is for the owner');
is($session->script('SET LOCAL ROLE clerk; INSERT INTO i (k) VALUES (1)', $NUMBERS), '1:1', 'but INSERT is enough to get a number');
is($session->attempt(q{SET LOCAL ROLE clerk; SELECT seqlocal.audit('i_n_seq')})->{state}, '42501', 'and not to audit');

# damage => what audit says of the numbers 1 to 6, and what health does
for my $case (
	pairs
	'SELECT' => [ '1|6|6|6|{}|{}', q{} ],
	'DELETE FROM t WHERE n < 3' => [ '3|6|4|6|{[1,3)}|{}', 'has_gaps' ],
	'DELETE FROM t WHERE n > 4' => [ '1|4|4|6|{[5,7)}|{}', 'has_gaps' ],
	'DELETE FROM t' => [ '||0|6|{[1,7)}|{}', 'has_gaps' ],
	'UPDATE t SET n = NULL WHERE n IN (2, 4)' => [ '1|6|4|6|{[2,3),[4,5)}|{}', 'has_gaps' ],
	'UPDATE t SET n = 3 WHERE n = 2' => [ '1|6|6|6|{[2,3)}|{[3,4)}', 'has_gaps has_repeats' ],
	'INSERT INTO t VALUES (1), (1), (2), (9)' => [ '1|9|10|6|{[7,9)}|{[1,3)}', 'has_gaps has_repeats' ],
	'DELETE FROM t WHERE n < 3; ALTER SEQUENCE s START 3' => [ '3|6|4|6|{}|{}', q{} ])
{
	for my $numbering (q{ALTER TABLE t ALTER n SET DEFAULT nextval('s')},
		q{CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION seqlocal.number_rows('s', 'n', 'scope')})
	{
		my $scope = $numbering =~ /TRIGGER/ ? 'x' : q{};

		new_schema(
			$session, "CREATE SEQUENCE s USING gapless; CREATE TABLE t (n int, scope text DEFAULT 'x');
			CREATE INDEX ON t (n); CREATE INDEX ON t (scope, n); $numbering; INSERT INTO t SELECT FROM generate_series(1, 6)");
		$session->query($case->key);
		is_deeply(
			[
				map { $session->query($_) } q{SELECT * FROM seqlocal.audit('s')},
				q{SELECT string_agg(problem, ' ') FROM seqlocal.health(current_schema::regnamespace, scan => true)}
			],
			[ "$scope|" . $case->value->[0], $case->value->[1] ],
			'after ' . $case->key . ", in scope '$scope'");
	}
}

new_schema(
	$session, q{CREATE SEQUENCE s USING gapless INCREMENT -5 START -2; CREATE TABLE t (n bigint PRIMARY KEY DEFAULT nextval('s'));
	INSERT INTO t VALUES (-2), (-7), (-9), (-22);
	CREATE SEQUENCE top USING gapless START 9223372036854775806; CREATE TABLE u (n bigint PRIMARY KEY DEFAULT nextval('top'));
	INSERT INTO u SELECT FROM generate_series(1, 2); CREATE SEQUENCE loose USING gapless});
is( $session->query(q{DELETE FROM u; SELECT first_number, missing FROM unnest('{s, top}'::regclass[]) s, seqlocal.audit(s)}),
	"-2|{[-17,-11)}\n|{[9223372036854775806,)}", 'a descending series in steps, and one that has reached the end');
is($session->attempt(q{SELECT seqlocal.audit('loose')})->{state}, '55000', 'a sequence without a column cannot pass an audit');

done_testing();
