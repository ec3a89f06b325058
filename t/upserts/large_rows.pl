# An upsert looks at a conflicting row after the executor is done with it, and
# must not read what the executor has freed by then.
#
# A row this large gets memory of its own, which any server returns to the
# system when it is freed.  One with assertions also wipes the small ones.

use strict;
use warnings;

use HealthReport qw(new_schema);
use List::Util qw(pairs);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main');
my $session = connect_to($node, 'seqlocal.reuse_on_conflict' => 'on');

$session->query(
	q{CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql
	  AS 'BEGIN NEW.at := now(); RETURN NEW; END';
	  CREATE TABLE log (ref text)});

my $COLUMNS = q{n int, scope text DEFAULT 'x', ref text, at timestamptz, body text};
my $HASH = "CREATE TABLE t ($COLUMNS) PARTITION BY HASH (ref);
	CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);";
my $ODD = 'FOR VALUES WITH (MODULUS 2, REMAINDER 1)';
my @tables = (
	plain => "CREATE TABLE t ($COLUMNS)",
	partitioned => "$HASH CREATE TABLE t1 PARTITION OF t $ODD",
	'two levels, with other columns' => "$HASH
		CREATE TABLE t1 (body text, at timestamptz, ref text, scope text, n int) PARTITION BY LIST (ref);
		CREATE TABLE rest PARTITION OF t1 DEFAULT; ALTER TABLE t ATTACH PARTITION t1 $ODD");

# name => [the method, what gives column "n" its value]
my $DEFAULT = q{ALTER TABLE t ALTER n SET DEFAULT nextval('s')};
my @draws = (
	ordered => [ 'ordered', $DEFAULT ],
	seqlocal => [ 'seqlocal', $DEFAULT ],
	gapless => [ 'gapless', $DEFAULT ],
	number_rows => [
		'gapless', q{CREATE TRIGGER number BEFORE INSERT ON t FOR EACH ROW
		             EXECUTE FUNCTION seqlocal.number_rows('s', 'n', 'scope')}
	]);

# Each is given the keys of four rows, of which the first and the third conflict.
my $INSERT = q{INSERT INTO t (body, ref) SELECT repeat('x', 200000), k::text};
my $KEYS = 'unnest(ARRAY[1, 3, 2, 4]) k';
my @statements = (
	'single rows' => join(q{;},
		map { "INSERT INTO t (body, ref) VALUES (repeat('x', 1000000), $_) ON CONFLICT DO NOTHING" } 1, 3, 2, 4),
	'a query' => "$INSERT FROM $KEYS ON CONFLICT DO NOTHING",
	'DO UPDATE' =>
	  "$INSERT FROM $KEYS ON CONFLICT (ref) DO UPDATE SET at = EXCLUDED.at",
	'WITH' => "WITH i AS ($INSERT FROM $KEYS ON CONFLICT DO NOTHING RETURNING n)
		SELECT count(*) FROM i",
	'a WITH that writes in mid-row' => "WITH l AS (INSERT INTO public.log VALUES ('') RETURNING ref)
		$INSERT || (TABLE l) FROM $KEYS ON CONFLICT DO NOTHING");

# The trigger "touch" fires after "number".  Since it sees each id, only a gapless
# sequence gets its values back from such a table.
for my $table (pairs @tables)
{
	for my $draw (pairs @draws)
	{
		my ($method, $numbering) = @{ $draw->value };

		for my $touch (0, 1)
		{
			my $expected = $touch && $method ne 'gapless' ? '1 2 4 6' : '1 2 3 4';

			new_schema(
				$session, $table->value . "; CREATE SEQUENCE s USING $method; $numbering;
				ALTER TABLE t ADD UNIQUE (ref); CREATE UNIQUE INDEX ON t (ref, scope, n);"
				  . 'CREATE TRIGGER touch BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION public.touch()' x $touch);
			for my $statement (pairs @statements)
			{
				$session->script(
					'TRUNCATE t; ALTER SEQUENCE s RESTART',
					"$INSERT FROM generate_series(1, 2) k",
					$statement->value);
				is( $session->query(q{SELECT string_agg(n::text, ' ' ORDER BY n) FROM t}),
					$expected,
					join q{, }, $table->key, $draw->key, ('with a trigger') x $touch, $statement->key);
			}
		}
	}
}

# A sequence does not follow the rows of a stranger's table, so they can be in its way.
# The row is looked at as the last trigger left it: only that makes the number
# itself the conflict, and the statement then fails.
$session->query('CREATE ROLE stranger');
for my $draw (grep { $_->value->[0] eq 'gapless' } pairs @draws)
{
	new_schema(
		$session, "$HASH CREATE TABLE t1 PARTITION OF t $ODD; CREATE SEQUENCE s USING gapless;
		ALTER TABLE t ADD note text, ADD UNIQUE (ref, note, n); ${\ $draw->value->[1]};
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
		AS 'BEGIN NEW.note := repeat(''y'', 100000); RETURN NEW; END';
		CREATE TRIGGER z BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION note();
		INSERT INTO t (ref) VALUES ('a'); INSERT INTO t (ref, n, scope) VALUES ('a', 2, 'y');
		ALTER TABLE t OWNER TO stranger");
	like($session->attempt(q{INSERT INTO t (ref) VALUES ('a') ON CONFLICT DO NOTHING})->{message},
		qr/number 2 .* was drawn for a row that is not inserted/, $draw->key . ': a conflict on the number');
}

# The executor's memory may be freed long after an error, and the table with it.
is( $session->query(
		q{CREATE FUNCTION fail() RETURNS void LANGUAGE sql
		  AS $$INSERT INTO t (ref) VALUES ('b') ON CONFLICT DO NOTHING$$;
		  DO $$BEGIN
		      FOR i IN 1 .. 3 LOOP
		          BEGIN
		              ALTER TABLE t ADD CHECK (ref <> 'b');
		              PERFORM fail();
		          EXCEPTION WHEN check_violation THEN NULL;
		          END;
		      END LOOP;
		  END$$;
		  INSERT INTO t (ref) VALUES ('c') RETURNING n}),
	2, 'a row that fails after it was numbered');

done_testing();
