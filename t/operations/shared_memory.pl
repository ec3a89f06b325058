# Running out of shared memory costs speed or statistics, never correctness.

use strict;
use warnings;

use Test::More;

use SeqlocalDraws qw(connect_to connect_for renew_schema draw draw_all warm);
use SeqlocalTest qw(variants method_settings);
use StockServer qw(start_stock_node);

my $node = start_stock_node('main');
$node->append_conf('postgresql.conf',
	method_settings() . 'session_preload_libraries = seqlocal');

sub shared_memory_status
{
	my ($session) = @_;

	return $session->query(
		q{SELECT available, reason <> '', cure <> '' FROM seqlocal.status()
		  WHERE feature = 'shared_memory'});
}

# The memory goes before the library first asks for its share.
$node->safe_psql(
	'postgres', q{
	CREATE FUNCTION fill_shared_memory() RETURNS bigint
	  AS 'shmem_filler' LANGUAGE C;
	SELECT fill_shared_memory()});

my @loaded = (session_preload_libraries => 'seqlocal');
my $admin = connect_to($node, @loaded);

$admin->query('CREATE EXTENSION seqlocal');
is(shared_memory_status($admin), 'f|t|t', 'status() gives a reason and a cure');

# The node reads its new settings only when it restarts.
for my $method (variants())
{
	my ($alice, $bob) =
	  map { connect_for($node, $method, @loaded, %{ $method->{settings} }) } 1, 2;
	my @values = map { $method->value($_) } 1 .. 5011;
	my $name = $method->{title};

	renew_schema($alice, "CREATE SEQUENCE s START $values[0]");
	is_deeply([ draw_all($alice, 's', 1000) ],
		[ @values[ 0 .. 999 ] ], "$name: values are served");
	is(draw($bob, 's'), $values[1000], "$name: one at a time");
	$bob->query("SELECT setval('s', $values[4999])");
	is(draw($alice, 's'), $values[5000], "$name: so that setval is seen");
	is($alice->query(q{SELECT * FROM seqlocal.reserve('s', 10)}),
		"$values[5001]|$values[5010]", "$name: reserve works");
	is( $alice->script(
			'SELECT FROM seqlocal.reset_stats()',
			q{SELECT served, refills, lost, returned FROM seqlocal.stats
			  WHERE sequence = 's'::regclass}),
		'0|0|0|0',
		"$name: statistics are empty");
	$alice->query('DROP SEQUENCE s');
	$_->quit for $alice, $bob;
}
$admin->query('CREATE SEQUENCE s USING seqlocal');
$admin->quit;

$node->restart;
my ($alice, $bob) = map { connect_to($node) } 1, 2;
is(shared_memory_status($alice), 't||', 'a restart makes room');
my $value = warm($alice, 's');
cmp_ok(draw($bob, 's'), '>', $value + 1, 'and brings blocks back');

# More sequences than a library that is not preloaded has counters for
my $CROWD = 3000;
$alice->query(
	"DO \$\$ BEGIN
	   FOR i IN 1..$CROWD LOOP
	     EXECUTE format('CREATE SEQUENCE s%s USING seqlocal', i);
	     PERFORM nextval('s' || i) FROM generate_series(1, 3);
	     IF i % 500 = 0 THEN COMMIT; END IF;
	   END LOOP;
	 END \$\$");

is( $alice->query(
		q{SELECT DISTINCT served FROM seqlocal.stats
		  WHERE sequence <> 's'::regclass ORDER BY 1}),
	"0\n3",
	'a sequence is counted rightly or not at all');

my $uncounted =
  $alice->query('SELECT sequence FROM seqlocal.stats WHERE served = 0 LIMIT 1');
is_deeply([ draw_all($alice, $uncounted, 1000) ],
	[ 4 .. 1003 ], 'an uncounted one carries on');
cmp_ok(draw($bob, $uncounted), '>', 1004, 'with blocks');
$bob->query("SELECT setval('$uncounted', 5000)");
is(draw($alice, $uncounted), 5001, 'which setval voids');

$alice->query(
	$alice->query(
		q{SELECT 'DROP SEQUENCE ' || string_agg(sequence::text, ', ')
		  FROM seqlocal.stats WHERE served > 0}));
draw($alice, $uncounted, 1000);
is($alice->query('SELECT sequence FROM seqlocal.stats WHERE served >= 1000'),
	$uncounted, 'dropping the others makes room for it');
$_->quit for $alice, $bob;

done_testing();
