# Random expressions in every kind of dependent.  The oracle is the server: what
# it answered before widen, it must answer afterwards, unless widen has refused.

use strict;
use warnings;

use Dice;
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;
use Widening qw(fresh_schema answers widen);

my $node = start_node('main', conf => 'autovacuum = off');
my $session = connect_to($node);

$session->query('CREATE SCHEMA ext; CREATE EXTENSION citext SCHEMA ext; CREATE ROLE reader;'
	  . 'GRANT USAGE ON SCHEMA ext TO PUBLIC');
my $can_check = $session->query(q{SELECT 1 FROM pg_available_extensions WHERE name = 'plpgsql_check'});
$session->query('CREATE EXTENSION plpgsql_check') if $can_check;

my %GRAMMAR = (
	number => [
		('id') x 12, qw(id small n 2 3 7), '(<number> + <number>)', '(<number> - 5)', '(<number> * 3)',
		'(<number> / 2)', '(<number> % 3)', '(<number> & 5)', '(<number> | small)', '(<number> >> 1)',
		'(<number> << 30)', '(-<number>)', 'abs(<number>)', 'greatest(<number>, 1)', 'coalesce(<number>, n)',
		'nullif(<number>, 2)', '<number>::bigint', 'length(<text>)', 'mod(<number>, 4)',
		'CASE WHEN <test> THEN <number> ELSE <number> END'
	],
	text => [
		('<number>::text') x 4, 'word::text', 'to_hex(<number>)', 'kind(<number>)', 'other(<number>)',
		'(<number> / 2.0)::text', '(<number>::float8 / 3)::text', '<number>::bit(40)::text',
		q{CASE word WHEN 'a' THEN <text> ELSE 'z' END}, q{nullif(word, 'a') || <text>}
	],
	test => [
		'<number> > <number>', '<number> = <number>', '<number> IN (1, 2, <number>)',
		'<number> BETWEEN 1 AND <number>', '<number> IS DISTINCT FROM small', '(<number>, n) < (3, 20)',
		q{word IS DISTINCT FROM 'a' AND <test>}, q{(word = 'b' OR <test>)}, q{<text> > '2'}, 'NOT (<test>)'
	],
	total => [
		'sum(<number>)', 'sum(<number>) / count(*)', 'avg(<number>)', 'max(<number>) / 2', 'min(<text>)',
		'array_agg(<number> ORDER BY id)', 'bit_or(<number>)', 'variance(<number>)', 'jsonb_agg(<number> ORDER BY id)',
		'count(*) FILTER (WHERE <test>)'
	]);

my $ROWS = q{(1, 1, 10, 'A'), (2, 2, 20, 'b'), (-3, NULL, 30, 'B'), (7, 1, 40, NULL)};
my $SCHEMA = <<"SQL";
CREATE SEQUENCE s AS int START 10;
CREATE TABLE t (id int PRIMARY KEY DEFAULT nextval('s'), small smallint REFERENCES t, n int, word citext);
INSERT INTO t VALUES $ROWS;
CREATE TABLE log (line text);
CREATE FUNCTION kind(int) RETURNS text IMMUTABLE RETURN 'int';
CREATE FUNCTION kind(numeric) RETURNS text IMMUTABLE RETURN 'numeric';
CREATE FUNCTION other(int) RETURNS text IMMUTABLE RETURN 'int';
CREATE FUNCTION other(bigint) RETURNS text IMMUTABLE RETURN 'bigint';
CREATE FUNCTION fired() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO log VALUES (1); RETURN NULL; END';
SQL

my @INSERTS = map { "INSERT INTO t VALUES ($_) RETURNING *; TABLE log" }
  q{3, 2, 10, 'a'}, q{-8, 7, 20, 'A'}, q{4, NULL, 1, 'b'};

# A definition, and the statements that show what it does
my @KINDS = (
	[ 'CREATE VIEW v AS SELECT <text> AS x FROM t WHERE <test>', 'TABLE v ORDER BY 1' ],
	[ 'CREATE VIEW v AS SELECT <total> AS x FROM t; CREATE VIEW w AS TABLE v', 'TABLE w' ],
	[ 'CREATE VIEW v AS SELECT <text> FROM t JOIN (SELECT word FROM t) u USING (word)', 'TABLE v ORDER BY 1' ],
	[ 'CREATE MATERIALIZED VIEW m AS SELECT <total> FROM t', 'TABLE m', 'REFRESH MATERIALIZED VIEW m; TABLE m' ],
	[
		'ALTER TABLE t ENABLE ROW LEVEL SECURITY; GRANT ALL ON t TO reader; CREATE POLICY p ON t USING (<test>)',
		'SET LOCAL ROLE reader; SELECT n FROM t ORDER BY 1'
	],
	[ 'ALTER TABLE t ADD CHECK (<test>) NOT VALID', @INSERTS ],
	[ 'CREATE UNIQUE INDEX ON t ((<text>)) WHERE <test>', @INSERTS ],
	[ 'ALTER TABLE t ADD g text GENERATED ALWAYS AS (<text>) STORED', 'TABLE t ORDER BY n', @INSERTS ],
	[ 'CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW WHEN (<test>) EXECUTE FUNCTION fired()', @INSERTS ],
	[ 'CREATE RULE r AS ON DELETE TO t DO INSTEAD SELECT <text> FROM t ORDER BY 1', 'DELETE FROM t WHERE n = 10' ],
	[ 'CREATE FUNCTION f() RETURNS text RETURN (SELECT (<total>)::text FROM t)', 'SELECT f()' ],
	[ 'CREATE FUNCTION f() RETURNS text LANGUAGE sql AS $$SELECT (<total>)::text FROM t$$', 'SELECT f()' ],
	[ 'CREATE FUNCTION f() RETURNS text LANGUAGE plpgsql AS $$BEGIN RETURN (SELECT <total> FROM t); END$$', 'SELECT f()' ]);

my %outcomes;
for my $seed (Dice::seeds(60))
{
	my $dice = Dice->new($seed);
	my ($definition, @statements) = @{ $dice->pick(@KINDS) };
	my $schema = fresh_schema($session, q{});

	$definition = $dice->expand(\%GRAMMAR, $definition);
	$definition =~ s/\b(id|small|n|word)\b/NEW.$1/g if $definition =~ /^CREATE TRIGGER/;
	$definition =~ s/\b(id|small|n|word)\b/t.$1/g if $definition =~ /^CREATE RULE/;
	$session->query("SET search_path = $schema, ext; GRANT USAGE ON SCHEMA $schema TO reader; $SCHEMA");
	if (!$session->attempt($definition)->{state})
	{
		my $before = answers($session, @statements);
		my $result = widen($session);
		my $after = answers($session, @statements);

		# What overflowed may work now.
		$after->[$_] = $before->[$_] for grep { $before->[$_] =~ /^error (?:22003|42)/ } 0 .. $#statements;
		is_deeply([ $result->{foreseen}, $result->{state} =~ /^XX/ ? 'internal error' : (), @{$after} ],
			[ $result->{error}, @{$before} ], "seed $seed: $definition");
		note($result->{error});
		$outcomes{ $result->{state} ? 'refused' : 'widened' }++;
	}
}
cmp_ok($outcomes{widened}, '>', $outcomes{refused}, 'most are widened');
cmp_ok($outcomes{refused}, '>', 0, 'and some are refused');

done_testing();
