# A real client's upserts, failed inserts and savepoints leave no gap.

use strict;
use warnings;

use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main', conf => 'seqlocal.default_access_method = gapless');

local $ENV{PGDATABASE} = 'postgres';
$node->command_ok([qw(/usr/bin/python3 -B test/clients/django_client.py roll_back)], 'Django');
is($node->safe_psql('postgres', q{SELECT count(*), max(id), nextval('tags_id_seq') FROM tags}),
	'15|15|16', 'fifteen rows have the first fifteen numbers');

done_testing();
