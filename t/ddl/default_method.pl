# SET ACCESS METHOD DEFAULT exists for sequences wherever it does for tables.

use strict;
use warnings;

use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('default');
$node->safe_psql('postgres', 'CREATE TABLE t (); CREATE SEQUENCE s');

my $has_default =
  $node->psql('postgres', 'ALTER TABLE t SET ACCESS METHOD DEFAULT') == 0;
is( $node->safe_psql(
		'postgres', q{SELECT current_setting('server_version_num') >= '17'}),
	$has_default ? 't' : 'f',
	'the grammar has DEFAULT from version 17 on');

for my $method (qw(seqlocal builtin))
{
	my (undef, $stdout, $stderr) = $node->psql('postgres', <<"END");
SET seqlocal.default_access_method = $method;
ALTER SEQUENCE s SET ACCESS METHOD DEFAULT;
SELECT access_method FROM seqlocal.sequences;
END
	if ($has_default)
	{
		is($stdout, $method, "DEFAULT follows the setting to $method");
	}
	else
	{
		like($stderr, qr/syntax error/, 'DEFAULT is refused, as for a table');
	}
}

done_testing();
