# The examples of docs/snowflake.md run as printed.

use strict;
use warnings;

use Manual qw(examples);
use SeqlocalTest qw(start_node);
use Test::More;

my ($setting, $creation) = examples('snowflake.md', 'Setting up', 2);
my ($conversion) = examples('snowflake.md', 'Snowflake ids', 1);
my ($last_hour) = examples('snowflake.md', 'Functions', 1);

my $node = start_node('main', conf => $setting);

like(
	$node->safe_psql(
		'postgres', "$creation
		INSERT INTO orders VALUES
			(DEFAULT), (seqlocal.snowflake_floor(now() - interval '61 min') + 2);
		$last_hour"),
	qr/\A1\|\d{4}-[^\n]+\z/,
	"the last hour has one row, of the setting's node");

is( $node->safe_psql(
		'postgres', "CREATE TABLE events (id bigserial);
		$conversion
		INSERT INTO events DEFAULT VALUES RETURNING seqlocal.snowflake_node(id),
			seqlocal.snowflake_time(id) > now() - interval '1 min'"),
	'1|t',
	'a table is converted');

done_testing();
