# An application under load moves to a subscriber, by the manual's recipe.
#
# The publisher has neither the library nor the extension.  It is of the same
# version as the subscriber, unless SEQLOCAL_OLD_BINDIR names the "bin" directory
# of another installation.

use strict;
use warnings;

use File::Basename qw(dirname);
use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Recipes qw(recipes);
use SeqlocalTest qw(start_node);
use Test::More;

my %recipe = recipes();
my $old_bindir = $ENV{SEQLOCAL_OLD_BINDIR};
my $publisher = PostgreSQL::Test::Cluster->new('publisher', $old_bindir ? (install_path => dirname($old_bindir)) : ());
my $subscriber = start_node('subscriber', conf => 'seqlocal.follow_explicit_ids = on');
my $files = PostgreSQL::Test::Utils::tempdir();

$publisher->init(allows_streaming => 'logical');
$publisher->start;
note 'from ', join ' to ', map { $_->safe_psql('postgres', 'SHOW server_version') } $publisher, $subscriber;

$_->safe_psql('postgres', <<'SQL') for $publisher, $subscriber;
CREATE SEQUENCE "it's bare";
CREATE SEQUENCE inside;
CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, batch bigint UNIQUE,
                     code text UNIQUE DEFAULT 'A' || nextval('inside'), paid boolean);
CREATE TABLE items (shop int, id serial, "order" bigint REFERENCES orders, PRIMARY KEY (shop, id))
    PARTITION BY HASH (shop);
CREATE TABLE items0 PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE items1 PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER 1);
SQL
append_to_file("$files/application.sql", <<'SQL');
BEGIN;
INSERT INTO orders (batch) VALUES (nextval('"it''s bare"')) RETURNING id \gset
INSERT INTO items (shop, "order") SELECT g, :id FROM generate_series(1, 3) g;
UPDATE orders SET paid = true WHERE id = :id;
COMMIT;
SQL

sub application
{
	my ($node, @options) = @_;

	return [ qw(pgbench --no-vacuum --client=3), @options, "--file=$files/application.sql", $node->connstr('postgres') ];
}

sub wait_for_orders
{
	my ($node, $count) = @_;

	$node->poll_query_until('postgres', "SELECT count(*) >= $count FROM orders") or die 'the orders do not come';
	return;
}

my $load = IPC::Run::start(application($publisher, qw(--time=3600 --rate=500)), '>&', "$files/load.log");

wait_for_orders($publisher, 200);
$publisher->safe_psql('postgres', 'CREATE PUBLICATION p FOR ALL TABLES');
$subscriber->safe_psql('postgres', "CREATE SUBSCRIPTION s CONNECTION '${\ $publisher->connstr} dbname=postgres' PUBLICATION p");
$subscriber->wait_for_subscription_sync($publisher, 's');
wait_for_orders($subscriber, 200 + $subscriber->safe_psql('postgres', 'SELECT count(*) FROM orders'));

# The rows are read first, so the position is the later of the two.
is( $subscriber->safe_psql(
		'postgres', q{SELECT max(id) AS top FROM items \gset
		SELECT last_value >= :top FROM items_id_seq}),
	't', 'the subscriber is ready while the load goes on');

$load->kill_kill;
$publisher->poll_query_until('postgres', q{SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'pgbench'})
  or die 'the application does not stop';
$publisher->wait_for_catchup('s');
$subscriber->safe_psql('postgres', 'DROP SUBSCRIPTION s');

local @ENV{qw(publisher subscriber)} = map { $_->connstr('postgres') } $publisher, $subscriber;
command_ok([ 'sh', '-c', "cd '$files'; $recipe{cut_over}" ], 'the recipe runs');
is(join(q{ }, sort split /\n/, slurp_file("$files/sequences")),
	q{--table="it's bare" --table=inside}, 'it copies only the sequences that no rows speak for');

my $orders = $publisher->safe_psql('postgres', 'SELECT count(*) FROM orders');

command_ok(application($subscriber, '--transactions=100'), 'the application goes on');
is( $subscriber->safe_psql('postgres', 'SELECT (SELECT count(*) FROM orders), count(DISTINCT id) FROM items'),
	($orders + 300) . q{|} . 3 * ($orders + 300), 'no row is lost, and no id comes twice');

done_testing();
