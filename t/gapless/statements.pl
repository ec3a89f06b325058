# No statement leaves a silent gap.

use strict;
use warnings;

use HealthReport qw(new_schema);
use List::Util qw(pairs);
use Manual qw(examples);
use Numbered qw(numbered_tables add_receipt add_invoice receipts invoices);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main', conf => 'max_prepared_transactions = 1');
my $session = connect_to($node);
my $BOTH = add_receipt() . q{;} . add_invoice(1);

$session->query(
	q{CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql
	  AS $$BEGIN RETURN CASE WHEN NEW.k <> 2 THEN NEW END; END$$});

# Each case leaves the given number of rows in both tables, and the next follows.
for my $case (
	pairs
	'rollback' => [ 0, "BEGIN; $BOTH; ROLLBACK" ],
	'error' => [ 1, $BOTH, "$BOTH; SELECT 1 / 0" ],
	'savepoint after a draw' =>
	  [ 2, "BEGIN; $BOTH; SAVEPOINT a; $BOTH; $BOTH; ROLLBACK TO a; $BOTH; COMMIT" ],
	'savepoint before the first draw' =>
	  [ 1, "BEGIN; SAVEPOINT a; $BOTH; ROLLBACK TO a; $BOTH; ROLLBACK TO a; $BOTH; COMMIT" ],
	'released savepoint within one that is rolled back' => [
		1, "BEGIN; $BOTH; SAVEPOINT a; SAVEPOINT b; $BOTH; RELEASE b; $BOTH; ROLLBACK TO a; COMMIT"
	],
	'failure of a deferred constraint' => [
		0, 'CREATE TABLE d (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)',
		"$BOTH; INSERT INTO d VALUES (1), (1)"
	],
	'failure after the counters are stored' =>
	  [ 1, $BOTH, "BEGIN; $BOTH; CREATE TEMP TABLE x (); PREPARE TRANSACTION 'p'" ],
	'prepared and rolled back' =>
	  [ 0, "BEGIN; $BOTH; PREPARE TRANSACTION 'p'", q{ROLLBACK PREPARED 'p'} ],
	'prepared and committed' =>
	  [ 1, "BEGIN; $BOTH; PREPARE TRANSACTION 'p'", q{COMMIT PREPARED 'p'} ],
	'DISCARD' => [ 2, "BEGIN; $BOTH; DISCARD SEQUENCES; DISCARD PLANS; $BOTH; COMMIT" ],
	'ALTER between draws' => [
		2, "BEGIN; $BOTH; ALTER SEQUENCE receipts_number_seq MAXVALUE 99;
		    ALTER SEQUENCE invoice_no MAXVALUE 99; $BOTH; COMMIT"
	],
	'ALTER, rolled back' =>
	  [ 1, $BOTH, "BEGIN; $BOTH; ALTER SEQUENCE receipts_number_seq MAXVALUE 99; ROLLBACK" ],
	'a procedure that commits and rolls back' => [
		2, 'DO $$BEGIN FOR i IN 1 .. 4 LOOP ' . ($BOTH =~ s/ RETURNING number//gr)
		  . '; IF i % 2 = 0 THEN COMMIT; ELSE ROLLBACK; END IF; END LOOP; END$$'
	])
{
	my ($rows, @statements) = @{ $case->value };
	my $expected = join q{ }, 1 .. $rows + 1;

	new_schema($session, numbered_tables());
	$session->attempt($_) for @statements;
	$session->query($BOTH);
	is(receipts($session) . q{, } . invoices($session), "$expected, $expected", $case->key);
}

# how => what numbers column "n" of table "t" from sequence "s"
my %numbering = (
	default => q{ALTER TABLE t ALTER n SET DEFAULT nextval('s')},
	next_in => q{ALTER TABLE t ALTER n SET DEFAULT seqlocal.next_in('s', 'x')},
	trigger => q{CREATE TRIGGER number BEFORE INSERT ON t FOR EACH ROW
	             EXECUTE FUNCTION seqlocal.number_rows('s', 'n', 'scope')});
my $THREE = 'INSERT INTO t (k) VALUES (1), (2), (3)';
my $TWICE = 'INSERT INTO t (k) VALUES (1), (1), (2), (1), (3), (3)';
my $SKIP = 'BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION skip();';
my $PARTS = 'PARTITION BY HASH (k);
	CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1)';

# name => [SQL, the rows that it stores or its error, exceptions to that]
for my $case (
	pairs
	'DO NOTHING' => [ "$TWICE ON CONFLICT DO NOTHING", 3 ],
	'DO UPDATE' => [ "$THREE; $THREE, (4) ON CONFLICT (k) DO UPDATE SET k = EXCLUDED.k", 4 ],
	'upsert in WITH' => [ "WITH i AS ($TWICE ON CONFLICT DO NOTHING) SELECT", 3 ],
	'UNION ALL' => [
		"$THREE; INSERT INTO t (k) SELECT 1 UNION ALL SELECT 4 ON CONFLICT DO NOTHING", 4
	],
	'EXCLUDED' => [ "$THREE; $THREE ON CONFLICT (k) DO UPDATE SET n = EXCLUDED.n", '55000' ],
	'MERGE' => [
		"$THREE; MERGE INTO t USING generate_series(2, 5) g ON k = g
		 WHEN MATCHED THEN DO NOTHING WHEN NOT MATCHED THEN INSERT (k) VALUES (g)", 5
	],
	'a late trigger that skips' => [ "CREATE TRIGGER z $SKIP $THREE", '55000', trigger => 2 ],
	'an early one' => [ "CREATE TRIGGER a $SKIP $THREE", '55000', trigger => 2 ],
	'one in WITH' => [ "CREATE TRIGGER z $SKIP WITH i AS ($THREE) SELECT", '55000', trigger => 2 ],
	'one in MERGE' => [
		"CREATE TRIGGER z $SKIP MERGE INTO t USING generate_series(1, 3) g ON k = g
		 WHEN NOT MATCHED THEN INSERT (k) VALUES (g)", '55000', trigger => 2
	],
	'one in COPY' => [ "CREATE TRIGGER z $SKIP COPY t (k) FROM STDIN", '55000', trigger => 2 ],
	'COPY' => [ 'COPY t (k) FROM STDIN', 3 ],
	'COPY with WHERE' => [ 'COPY t (k) FROM STDIN WHERE k <> 2', '0A000', next_in => '55000', trigger => 2 ])
{
	my ($sql, $usual, %special) = @{ $case->value };

	for my $how (sort keys %numbering)
	{
		for my $parts (q{}, $PARTS)
		{
			my $outcome = $special{$how} // $usual;
			my ($state, $rows) = length $outcome == 5 ? ($outcome, 0) : (q{}, $outcome);

			new_schema(
				$session, "CREATE SEQUENCE s USING gapless;
				CREATE TABLE t (n int, scope text DEFAULT 'x', k int UNIQUE) $parts;
				$numbering{$how}");
			is( $session->attempt($sql, copy => "1\n2\n3\n")->{state} . q{:}
				  . $session->query(
					q{INSERT INTO t (k) VALUES (9);
					  SELECT string_agg(n::text, ' ' ORDER BY n) FROM t}),
				"$state:" . join(q{ }, 1 .. $rows + 1),
				$case->key . ", by $how" . ($parts ? ', partitioned' : q{}));
		}
	}
}

new_schema(
	$session, "CREATE SEQUENCE s USING gapless;
	CREATE TABLE t (gone int, n int, k int) PARTITION BY LIST (k); ALTER TABLE t DROP gone;
	CREATE TABLE rest PARTITION OF t DEFAULT; $numbering{default}");
is($session->query("WITH i AS ($THREE RETURNING n) TABLE i"),
	"1\n2\n3", 'WITH, into a default partition with other columns');

# Nobody can take back what such code has drawn.
for my $call (q{nextval('s')}, q{seqlocal.next_in('s', 'x')})
{
	new_schema(
		$session, "CREATE SEQUENCE s USING gapless;
		CREATE TABLE t (n int, k int UNIQUE) $PARTS;
		CREATE FUNCTION own() RETURNS trigger LANGUAGE plpgsql
		AS \$\$BEGIN NEW.n := $call; RETURN NEW; END\$\$;
		CREATE TRIGGER own BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION own();
		ALTER TABLE t ADD scope text DEFAULT 'x'; ALTER SEQUENCE s OWNED BY t.n;"
		  . ($numbering{trigger} =~ s/ROW/ROW WHEN (false)/r) x ($call =~ /next_in/) . ";
		$THREE ON CONFLICT DO NOTHING");
	is($session->attempt("INSERT INTO t (k) VALUES (4), (5), (1) ON CONFLICT DO NOTHING")->{state},
		'55000', "$call in a trigger of one's own, for a row that conflicts");
	is($session->query('INSERT INTO t (k) VALUES (4) RETURNING n'), 4, "$call: which takes no number");
	is( $session->query(
			"DROP TRIGGER own ON t;
			 CREATE TRIGGER own BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION own();
			 $THREE ON CONFLICT (k) DO UPDATE SET k = t.k RETURNING n"),
		"5\n6\n7", "$call for a row that the conflict updates");
}

new_schema($session, 'CREATE TABLE t (n int, k int UNIQUE); CREATE SEQUENCE s USING gapless OWNED BY t.n');
is( $session->query(
		q{INSERT INTO t SELECT nextval('s'), 1 UNION ALL SELECT nextval('s'), 1 UNION ALL SELECT nextval('s'), 2
		  ON CONFLICT DO NOTHING RETURNING n}),
	"1\n2", 'calls below UNION ALL, for a row that conflicts');
is( $session->query(
		q{CREATE TABLE child () INHERITS (t);
		  CREATE FUNCTION redirect() RETURNS trigger LANGUAGE plpgsql
		  AS 'BEGIN INSERT INTO child VALUES (NEW.*); RETURN NULL; END';
		  CREATE TRIGGER redirect BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION redirect();
		  MERGE INTO t USING generate_series(1, 4) g ON k = g WHEN MATCHED THEN UPDATE SET k = g
		  WHEN NOT MATCHED THEN INSERT VALUES (nextval('s'), g); SELECT n FROM child}),
	"3\n4", 'a MERGE whose rows a trigger stores elsewhere');

new_schema($session, 'CREATE SEQUENCE s USING gapless; CREATE TABLE t AS VALUES (1), (2), (3)');
my $ADD = q{ALTER TABLE t ADD n int DEFAULT nextval('s')};
$session->script("BEGIN; $ADD; ROLLBACK", "$ADD UNIQUE");
is_deeply(
	[ @{ $session->attempt(q{INSERT INTO t DEFAULT VALUES RETURNING (SELECT max(n) FROM t), n}) }{qw(rows notices)} ],
	[ [ [ 3, 4 ] ], [] ],
	'ADD COLUMN numbers the rows, and can be rolled back');

$session->query(q{BEGIN; SELECT seqlocal.reserve('s', 100); ROLLBACK});
is( $session->query(
		q{SELECT * FROM seqlocal.reserve('s', 10); INSERT INTO t (n) SELECT generate_series(5, 14);
		  SELECT currval('s'), lastval(), seqlocal.next_in('s', 'x'), lastval()}),
	"5|14\n14|14|1|14",
	'reserve, currval and lastval');
is($session->query('SELECT last_value FROM s'), 14, 'last_value is the last committed number');

new_schema($session, 'CREATE SEQUENCE s USING gapless INCREMENT -5 MINVALUE -12 START -2');
for my $call (q{nextval('s')}, q{seqlocal.next_in('s', '')})
{
	is($session->query("SELECT $call, $call, $call"), '-2|-7|-12', "$call: the options hold");
	is($session->attempt("SELECT $call")->{state}, '2200H', "$call: and the limit");
}

new_schema($session, numbered_tables());
$session->attempt((examples('gapless.md', 'A trigger of your own', 2))[1]);
is($session->query(add_invoice(7)), 43, 'the manual names the scope as the trigger does');

$session->query(
	q{INSERT INTO invoices VALUES (1, 2026, 10), (2, 2026, 20), (2, 2025, 30);
	  INSERT INTO invoices SELECT g % 3 + 1, 2026 FROM generate_series(1, 6) g});
is( invoices($session),
	'10 11 12 / 20 21 22 30 / 1 2 / 42 43',
	'rows keep their numbers, and a new scope starts above them');

for my $parts (q{}, $PARTS)
{
	new_schema(
		$session, "CREATE SEQUENCE s USING gapless;
		CREATE TABLE t (n int, scope text, k int) $parts;
		INSERT INTO t SELECT g, 'x', g FROM generate_series(1, 9) g; $numbering{trigger}");
	is($session->query(q{INSERT INTO t VALUES (NULL, 'x', 1), (NULL, 'x', 3) RETURNING n}),
		"10\n11", 'also without an index' . ($parts ? ', across partitions' : q{}));
}

$session->query(
	'DROP TRIGGER number ON t;
	 INSERT INTO t SELECT 100 * g, g, g FROM generate_series(1, 9) g;'
	  . $numbering{trigger} =~ s/ON t /ON t0 /r);
is( $session->query(
		q{INSERT INTO t0 SELECT NULL, scope, (SELECT min(k) FROM t0) FROM t1 WHERE n >= 100 LIMIT 1
		  RETURNING n}),
	1, q{a partition's own trigger does not read its siblings});

new_schema(
	$session, q{CREATE SEQUENCE s USING gapless;
	CREATE TABLE t (n int, a text, b text, day date, at timestamptz, x numeric);
	CREATE TRIGGER number BEFORE INSERT ON t FOR EACH ROW
	EXECUTE FUNCTION seqlocal.number_rows('s', 'n', 'a', 'b', 'day', 'at', 'x')});
my $ROW = q{INSERT INTO t VALUES (NULL, %s, '2026-01-02', '2026-01-02 00:00Z', %s) RETURNING n};
is( $session->script(
		sprintf($ROW, q{'a,b', 'c'}, '1.0'), sprintf($ROW, q{'a', 'b,c'}, '1.0'),
		q{SET DateStyle = German; SET TimeZone = 5}, sprintf($ROW, q{'a', 'b,c'}, '1.00')),
	"1\n1\n2",
	'a scope depends on its values, and on no setting');

new_schema($session, 'CREATE SEQUENCE s USING gapless');
is( $session->script(
		q{SELECT sum(seqlocal.next_in('s', g::text)) FROM generate_series(1, 20000) g},
		q{SELECT sum(seqlocal.next_in('s', g::text)) FROM generate_series(1, 20000) g}),
	"20000\n40000",
	'more scopes in a transaction than the lock table could hold');

done_testing();
