# Real clients and tools: the manual's recipes as they are printed, and pg_repack

use strict;
use warnings;

use Clients qw(run_in python ruby);
use Manual qw(examples);
use PostgreSQL::Test::Utils;
use Recipes qw(recipes);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node skip_for_lack_of);
use Test::More;

my $node = start_node('main');
my $files = PostgreSQL::Test::Utils::tempdir();

$node->safe_psql('template1', 'CREATE EXTENSION seqlocal');
$node->safe_psql('postgres', "CREATE DATABASE $_") for qw(tags django rails loaded drizzle repack);

$node->safe_psql('tags', 'ALTER DATABASE tags SET seqlocal.default_access_method = gapless');
is(run_in($node, 'tags', python(), qw(test/clients/django_client.py roll_back)), q{}, 'Django upserts and rolls back');
is($node->safe_psql('tags', q{BEGIN; SELECT count(*), max(id), nextval('tags_id_seq') FROM tags}),
	'15|15|16', 'fifteen rows have the first fifteen numbers');

is( run_in($node, 'django', python(), 'test/clients/django_invoices.py', examples('gapless.md', 'Django', 3)),
	"saved twice 1\nsaved from a stale object 2\nnot deleted\nflushed 1\nreversed None\n",
	q{Django's recipe});

my @rails = (ruby(), 'test/clients/rails_invoices.rb');
my ($migration, $usage) = examples('gapless.md', 'Rails', 2);
my %recipe = recipes();
my @structure = ('sql', "$files/structure.sql", "$files/seqlocal.rb");

is(run_in($node, 'rails', @rails, $usage, $migration), "finalised 1\nupdated 2\n", q{Rails' recipe});
append_to_file("$files/seqlocal.rb", $recipe{rails});
$node->safe_psql('rails', 'CREATE TABLE events (id bigserial PRIMARY KEY)');
$node->safe_psql('loaded', 'DROP SCHEMA seqlocal CASCADE');
is(run_in($node, 'rails', ruby(), qw(test/clients/rails_schema.rb dump), @structure), q{}, 'structure.sql is dumped');
like(run_in($node, 'loaded', ruby(), qw(test/clients/rails_schema.rb load), @structure),
	qr/^inserted 1\n\z/m, 'it loads, with the initializer');
is(run_in($node, 'loaded', @rails, $usage), "finalised 1\nupdated 2\n", 'and numbers from 1');

# Returns the next number, after the last row has been deleted and the schema pushed.
sub after_push
{
	$node->safe_psql('drizzle', 'DELETE FROM invoices WHERE number = (SELECT max(number) FROM invoices)');
	push_schema();
	return $node->safe_psql('drizzle', 'INSERT INTO invoices (tenant_id) VALUES (7) RETURNING number');
}

sub push_schema
{
	return run_in($node, 'drizzle', qw(bash -c), "cd '$files' && DATABASE_URL=postgresql:// node_modules/.bin/drizzle-kit push --force");
}

my ($schema, $config) = examples('gapless.md', 'Drizzle', 2);

symlink $ENV{SEQLOCAL_NODE_MODULES} // BAIL_OUT('run this by "make test"'), "$files/node_modules";
append_to_file("$files/schema.ts", $schema);
append_to_file("$files/drizzle.config.ts", $config);
like(push_schema(), qr/Changes applied/, 'drizzle-kit makes the table');
$node->safe_psql(
	'drizzle', q{SELECT seqlocal.add_numbering('invoices', 'number', '{tenant_id}', allow_delete => true);
	INSERT INTO invoices (tenant_id) VALUES (7), (7), (7)});
is(after_push(), 4, 'another push loses nothing');
is($node->safe_psql('drizzle', q{SELECT problem FROM seqlocal.health()}), q{}, 'not even the index');

unlink "$files/drizzle.config.ts";
append_to_file("$files/drizzle.config.ts", $config =~ s/.*tablesFilter.*//r);
push_schema();
is( $node->safe_psql(
		'drizzle', q{INSERT INTO invoices (tenant_id) VALUES (7) RETURNING number;
		SELECT problem FROM seqlocal.health()}),
	"5\nmissing_counters", 'without the filter it drops the counters, and the numbers still go on');

SKIP:
{
	skip_for_lack_of('pg_repack', 3)
	  if !$node->safe_psql('repack', q{SELECT 1 FROM pg_available_extensions WHERE name = 'pg_repack'});

	# Only a counter knows the numbers in "loose".
	my ($writer, $admin) = map { connect_to($node, database => 'repack') } 1, 2;
	$admin->query(
		q{CREATE EXTENSION pg_repack; CREATE SEQUENCE stop; CREATE SEQUENCE unbound USING gapless;
		  CREATE TABLE loose (id serial PRIMARY KEY, scope int, n int);
		  CREATE TABLE invoices (id serial PRIMARY KEY, scope int, n int);
		  SELECT seqlocal.add_numbering('invoices', 'n', '{scope}');
		  SELECT count(seqlocal.advance('unbound', 1, 'filler' || g)) FROM generate_series(1, 20000) g});
	$writer->start(
		q{DO $$DECLARE i int := 0; BEGIN
		      WHILE NOT (SELECT is_called FROM stop) LOOP
		          i := i + 1;
		          INSERT INTO invoices (scope) VALUES (i % 7);
		          INSERT INTO loose (scope, n) VALUES (i / 50, seqlocal.next_in('unbound', (i / 50)::text)),
		                                              (-1, seqlocal.next_in('unbound', '-1'));
		          COMMIT;
		          PERFORM pg_sleep(0.002);
		      END LOOP;
		  END$$});
	unlike(run_in($node, 'repack', qw(pg_repack --no-order)), qr/\Afailed/, 'pg_repack runs during inserts');
	$admin->query(q{SELECT pg_sleep(0.1), setval('stop', 1)});
	is($writer->result->{message}, undef, 'which meet no error');
	is( $admin->query(
			q{SELECT count(*) > 7, bool_and(whole) FROM (
			      SELECT max(n) = count(*) AND count(DISTINCT n) = count(*) AS whole
			      FROM (SELECT tableoid, * FROM loose UNION ALL SELECT tableoid, * FROM invoices) r (t)
			      GROUP BY t, scope) scopes}),
		't|t', 'and no number repeats');
}

done_testing();
