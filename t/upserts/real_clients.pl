# Django's and Rails' upserts waste no id, also through PgBouncer.

use strict;
use warnings;

use Bouncer qw(start_bouncer);
use PostgreSQL::Test::Utils;
use Recipes qw(recipes);
use SeqlocalTest qw(start_node);
use Test::More;

my %recipe = recipes();
my $node = start_node('main', conf => 'seqlocal.default_access_method = ordered');

$node->safe_psql('postgres', "$recipe{table} $recipe{reuse}");
for my $host ($node->host, start_bouncer($node, 1) =~ /host=(\S+)/)
{
	local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($host, $node->port, 'postgres');

	command_ok([qw(/usr/bin/python3 -B test/clients/django_client.py upsert)], 'Django');
	command_ok([qw(ruby test/clients/rails_upsert.rb)], 'Rails');
	is( $node->safe_psql(
			'postgres', q{
			SELECT count(*), max(id), max(uses), nextval('tags_id_seq') FROM tags;
			SELECT returned FROM seqlocal.stats WHERE sequence = 'tags_id_seq'::regclass;
			DROP TABLE tags}),
		"20|20|4|21\n80",
		'twenty keys take twenty ids, and stats counts the rest');
}

done_testing();
