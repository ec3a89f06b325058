# The README's SQL runs as printed, and does what the README says.

use strict;
use warnings;

use HealthReport qw(as_pasted);
use PostgreSQL::Test::Utils;
use StockServer qw(start_stock_node);
use Test::More;

my $readme = slurp_file('README.md');
my @blocks = $readme =~ /^```sql\n(.*?)^```$/msg;
is(scalar @blocks, 4, 'every block of SQL is checked below');
my ($first_query, $switch, $check, $take_out) = @blocks;

my $node = start_stock_node('readme');
is($node->safe_psql('postgres', $first_query),
	'1000000', 'the first query needs no set-up');

$node->append_conf('postgresql.conf',
	$readme =~ /^```ini\n(.*?)^```$/ms);
$node->restart;
$node->safe_psql('postgres', 'CREATE DATABASE app');
$node->safe_psql('app', 'CREATE TABLE orders (id serial PRIMARY KEY)');

is($node->safe_psql('app', $switch),
	'orders_id_seq|builtin|ordered', 'the schema is switched');

my $report = $node->safe_psql('app',
	    "INSERT INTO orders SELECT FROM generate_series(1, 10000);\n"
	  . "CREATE TABLE later (id serial PRIMARY KEY);\n$check");
unlike($report, qr/^\w+\|f\|/m, 'no feature is missing');
like($report, qr/^preloaded\|t\|/m, 'the library is preloaded');
like($report, qr/^orders_id_seq\|ordered\|10000\|1$/m, 'the draws show');
like($report, qr/^later_id_seq\|ordered\|0\|0$/m, 'a new sequence is ordered');
is(scalar(() = $report =~ /_id_seq\|/g), 2, 'health has nothing to say');

# Each cure meets a key that is nearly full, and behind its table.
my @cures = $readme =~ /^\| \[.* \| `([A-Z].*)` \|$/mg;

$node->safe_psql('postgres', 'CREATE DATABASE troubled');
is( $node->safe_psql(
		'troubled', join q{;},
		'CREATE EXTENSION seqlocal; SET seqlocal.node_id = 1',
		'CREATE TABLE orders (id serial PRIMARY KEY, k int UNIQUE)',
		'CREATE TABLE invoices (number int); CREATE SEQUENCE order_ids',
		'INSERT INTO orders VALUES (2147483647, 0)', (map { join q{ }, as_pasted("$_;") } @cures),
		'INSERT INTO orders (k) VALUES (0), (1) ON CONFLICT DO NOTHING RETURNING id',
		(map { "BEGIN; INSERT INTO invoices DEFAULT VALUES RETURNING number; $_" } qw(ROLLBACK COMMIT)),
		q{SELECT seqlocal.snowflake_node(nextval('order_ids'))}) =~ s/\A.*(?=^\(orders)//msr =~ s/^.*;\n//mgr,
	"(orders_id_seq,1,2147483647)\n2147483647\n2147483648\n1\n1\n1",
	'the statements of the first table cure their troubles');

$node->safe_psql('app', $take_out);
$node->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
$node->restart;
is($node->safe_psql('app', 'INSERT INTO orders DEFAULT VALUES RETURNING id'),
	'10001', 'the sequence carries on without the extension');

done_testing();
