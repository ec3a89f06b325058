# Two sessions run random statements with explicit ids on random tables.  The
# oracle is a ledger of every id that was stored, kept by a trigger: after each
# statement, a draw by either session must lie beyond the largest, and must not
# have skipped more than that needs.  SEQLOCAL_SEED and SEQLOCAL_RUNS choose the runs.

use strict;
use warnings;

use Dice;
use HealthReport qw(new_schema);
use List::Util qw(max);
use SeqlocalDraws qw(connect_to draw);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main', conf => "seqlocal.follow_explicit_ids = on\nfsync = off");
my @sessions = map { connect_to($node) } 1, 2;

# A notice outlasts a rollback, as a move does.
$sessions[0]->query(
	q{CREATE FUNCTION public.tell() RETURNS trigger LANGUAGE plpgsql
	  AS $$ BEGIN RAISE NOTICE 'stored %', NEW.id; RETURN NULL; END $$;
	  CREATE FUNCTION public.drop_some() RETURNS trigger LANGUAGE plpgsql
	  AS $$ BEGIN RETURN CASE WHEN NEW.k % 5 <> 0 THEN NEW END; END $$});

sub schema
{
	my ($dice) = @_;
	my $column = 'id ' . $dice->pick(qw(int bigint numeric)) . q{ DEFAULT nextval('s')};
	my $layout = $dice->pick(q{}, q{}, 'PARTITION BY HASH (k)', 'PARTITION BY RANGE (id)');

	return join ";\n", 'CREATE SEQUENCE s USING ' . $dice->pick(qw(builtin ordered seqlocal)),
	  "CREATE TABLE t (k int, $column, pad text DEFAULT repeat('x', ${\ $dice->pick(1, 1500)})) $layout",
	  ($layout =~ /HASH/ ? map { "CREATE TABLE t$_ PARTITION OF t FOR VALUES WITH (MODULUS 3, REMAINDER $_)" } 0 .. 2 : ()),
	  ($layout =~ /RANGE/ ? ('CREATE TABLE low PARTITION OF t FOR VALUES FROM (MINVALUE) TO (300)', 'CREATE TABLE high PARTITION OF t DEFAULT') : ()),
	  $dice->pick((map { "CREATE INDEX ON t ($_)" } 'id', 'id DESC, k', 'k, id'), 'CREATE UNIQUE INDEX ON t (id, k)', q{}),
	  ($dice->percent(25) ? 'CREATE TRIGGER drop_some BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION drop_some()' : ()),
	  'CREATE TRIGGER tell AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION tell()',
	  'CREATE VIEW v AS SELECT id, k FROM t';
}

for my $seed (Dice::seeds(25))
{
	my $dice = Dice->new($seed);
	my $sql = schema($dice);
	my $schema = new_schema($sessions[0], $sql);
	my ($top, $key, @log, @faults) = (0, 0);
	my %grammar = (
		id => [ sub { $top + $dice->between(-20, 40) } ],
		k => [ sub { ++$key } ],
		old => [ sub { $dice->between(0, $key) } ],
		table => [qw(t v)],
		row => [ '(<id>, <k>)', '(<id>, <k>)', '(DEFAULT, <k>)', '(NULL, <k>)' ],
		write => [
			'INSERT INTO <table> (id, k) VALUES <row>',
			'INSERT INTO <table> (id, k) VALUES <row>, <row>, <row> ON CONFLICT DO NOTHING',
			'INSERT INTO <table> (id, k) SELECT <id> - g, <k> + 9000 * g FROM generate_series(1, 9) g',
			'INSERT INTO <table> (k) SELECT <k> + 9000 * g FROM generate_series(1, 30) g',
			'UPDATE <table> SET id = <id> WHERE k = <old>',
			'UPDATE t SET k = <k> WHERE k = <old>',
			'DELETE FROM t WHERE k % 3 = <old> % 3'
		],
		statement => [
			('<write>') x 4,
			('COPY t (id, k) FROM STDIN') x 3,
			'WITH w AS (<write>) SELECT 1',
			'BEGIN; <write>; SAVEPOINT s; COPY t (id, k) FROM STDIN; ROLLBACK TO s; <write>; COMMIT',
			'DO $$ BEGIN <write>; RAISE division_by_zero; EXCEPTION WHEN division_by_zero THEN <write>; END $$',
			'MERGE INTO t USING (VALUES (<old>), (<k>)) n (k) ON t.k = n.k AND t.k % 2 = 0 WHEN MATCHED THEN UPDATE SET id = <id>
			 WHEN NOT MATCHED AND n.k % 3 = 0 THEN INSERT (k) VALUES (n.k) WHEN NOT MATCHED THEN INSERT (id, k) VALUES (<id>, n.k)',
			'VACUUM t'
		]);

	$sessions[1]->query("SET search_path = $schema, public");
	for (1 .. 40)
	{
		my $statement = $dice->expand(\%grammar, '<statement>');
		my $input = $dice->expand(\%grammar, "<id>\t<k>\n" x $dice->pick(1, 3, 40));
		my $before = $sessions[0]->query('SELECT last_value FROM s');
		my $result = $dice->pick(@sessions)->attempt($statement, copy => $input);
		my @stored = map { /stored (-?\d+)/ } @{ $result->{notices} };
		my $next = draw($dice->pick(@sessions), 's');

		push @log, $statement;
		push @faults, "$statement: $result->{message}" if $result->{state} || grep { /^01/ } @{ $result->{notices} };
		push @faults, "$statement stored ${\ max(@stored)}, and then came $next" if $next <= max($top, @stored);

		# Rows that a trigger drops have drawn all the same, and a block skips some.
		push @faults, "$statement went from $before to $next"
		  if $sql !~ /seqlocal|drop_some/ && $next > max($before, $top, @stored) + 1;
		$top = $next;
	}
	is_deeply(\@faults, [], "seed $seed") or diag join ";\n", $sql, @log;
}

done_testing();
