# Django's and Rails' own fixture loaders and seeds, with and without following.
# The schemas that they make are healthy, also to a monitor.

use strict;
use warnings;

use Clients qw(run_in python ruby);
use PostgreSQL::Test::Utils;
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main');

$node->safe_psql('template1', 'CREATE EXTENSION seqlocal; CREATE ROLE monitor LOGIN IN ROLE pg_monitor');
$node->safe_psql('postgres', "CREATE DATABASE \"$_\"; ALTER DATABASE \"$_\" SET seqlocal.follow_explicit_ids = $_") for qw(on off);

is(run_in($node, 'off', python(), 'test/clients/django_fixtures.py'), "duplicate key\n", 'Django fails without it');
is(run_in($node, 'on', python(), 'test/clients/django_fixtures.py'), "companion 8\ncreated 10\n", 'and works with it');
is(run_in($node, 'off', ruby(), 'test/clients/rails_fixtures.rb'), "after the hashed ids 1\nduplicate key\n", 'Rails fails without it');
is(run_in($node, 'on', ruby(), 'test/clients/rails_fixtures.rb'), "after the hashed ids 1\ncreated 5\n", 'and works with it');

my $ALARMS = q{SELECT sequence, problem FROM seqlocal.health() JOIN seqlocal.problems USING (problem) WHERE severity <> 'info'};

$node->safe_psql(
	'on', q{CREATE ROLE reader; CREATE ROLE writer; SET allow_in_place_tablespaces = on; CREATE TABLESPACE elsewhere LOCATION '';}
	  . slurp_file('t/widen/widen_schema.sql'));
for my $grant (q{}, 'GRANT pg_read_all_data TO monitor')
{
	$node->safe_psql('postgres', $grant);
	is(connect_to($node, database => 'on', user => 'monitor')->query($ALARMS), q{}, "no alarm for a monitor, after '$grant'");
}
is(connect_to($node, database => 'off', user => 'monitor')->query($ALARMS),
	'books_id_seq|behind_column', 'but for the seeds that were not followed');

done_testing();
