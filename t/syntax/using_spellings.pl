# However CREATE SEQUENCE ... USING is spelled and wherever it stands, it makes
# the sequence that it describes.
#
# SEQLOCAL_RUNS sets the number of batches, SEQLOCAL_SEED the seed of the first.

use strict;
use warnings;

use List::Util qw(pairs);
use Test::More;

use Dice;
use SeqlocalTest qw(start_node);
use TrickySql    qw(create_using);
use WireSession;

my $BATCH = 40;

# place => format of the SQL
my @places = (
	'simple protocol' => '%s',
	'extended protocol' => '%s',
	'several statements' =>
	  q{SELECT ';', 1 AS create; %s; SELECT FROM a JOIN a b USING (x)},
	'CREATE SCHEMA' => 'DROP SCHEMA app; CREATE SCHEMA app '
	  . 'CREATE TABLE t (x int) USING heap %s CREATE INDEX ON t USING btree (x)',
	'PL/pgSQL' => 'DO $do$ BEGIN %s; END $do$',
	'EXECUTE' => 'DO $do$ BEGIN EXECUTE $sql$%s$sql$; END $do$',);

my $node =
  start_node('main', init => { extra => [qw(--encoding=UTF8 --locale=C)] });
my $session = WireSession->new($node, search_path => 'app, public');
$session->query('CREATE SCHEMA app; CREATE TABLE public.a (x int)');

# Returns what the SQL made, or why it made nothing.
sub created
{
	my ($sql, %options) = @_;

	$session->query('BEGIN');
	my $result = $session->attempt($sql, %options);
	my $created = $result->{message} // $session->query(
		q{SELECT relname, access_method, nextval(oid), seqtypid::regtype
		  FROM seqlocal.sequences
		       JOIN pg_class ON oid = sequence
		       JOIN pg_sequence ON seqrelid = oid});
	$session->query('ROLLBACK');
	return join "\n", $created, @{ $result->{notices} };
}

for my $seed (Dice::seeds(2))
{
	my $dice = Dice->new($seed);

	for my $place (pairs @places)
	{
		my (%got, %expected);

		for (1 .. $BATCH)
		{
			my ($statement, $sequence) = create_using($dice);
			my $sql = sprintf $place->value, $statement;

			$expected{$sql} = join q{|}, @{$sequence}{qw(name method start type)};
			$got{$sql} =
			  created($sql, extended => $place->key eq 'extended protocol');
		}
		is_deeply(\%got, \%expected, "seed $seed: " . $place->key);
	}
}
$session->quit;

done_testing();
