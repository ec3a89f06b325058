# A sequence that lies behind its column on purpose stays there, and the tools
# give its true room.

use strict;
use warnings;

use HealthReport qw(new_schema as_pasted cured finds healthy problems);
use List::Util qw(pairs);
use Recipes qw(recipes);
use SeqlocalDraws qw(connect_to draw);
use SeqlocalTest qw(start_node);
use Test::More;

my %recipe = recipes();
my $CATCH_UP = 'SELECT * FROM seqlocal.catch_up(current_schema::regnamespace)';
my $METRICS = q{SELECT values_left, limited_by FROM seqlocal.metrics
                WHERE sequence = 'orders_id_seq'::regclass};
my $FULL = 'CREATE TABLE orders (id serial PRIMARY KEY);
	INSERT INTO orders SELECT generate_series(1, 100);
	INSERT INTO orders SELECT generate_series(2147483000::bigint, 2147483646);';
my $INSERT = 'INSERT INTO orders DEFAULT VALUES RETURNING id';
my $ALTER = 'ALTER SEQUENCE orders_id_seq MINVALUE -2147483648';

my $node = start_node('main');
my $session = connect_to($node);

# name => [SQL, the next id, what metrics says]
for my $case (
	pairs
	'the recipe' => [ $recipe{negative}, -2_147_483_648, '2147483649|START' ],
	'MAXVALUE -1' =>
	  [ "$ALTER MAXVALUE -1 START -2147483648 RESTART", -2_147_483_648, '2147483648|MAXVALUE' ],
	'descending' => [ "$ALTER INCREMENT -1 START -1 RESTART", -1, '2147483648|%s.orders.id' ])
{
	my ($name, $sql, $next, $metrics) = ($case->key, @{ $case->value });
	my $schema = new_schema($session,
		"$FULL $sql; CREATE TABLE other (id serial); INSERT INTO other VALUES (5)");

	is($session->query($CATCH_UP), 'other_id_seq|1|5', "$name: only the other moves");
	healthy($session, "$name: healthy");
	is($session->query($METRICS), $metrics =~ s/%s/$schema/r, "$name: the true room");
	is($session->query($INSERT), $next, "$name: inserts work");
}

new_schema($session, "$FULL SELECT setval('orders_id_seq', 2147483647)");
$session->script(as_pasted($recipe{widen}));
is($session->query($INSERT), 2_147_483_648, 'the other recipe widens the key');

for my $limit (q{}, 'MAXVALUE -1 START -2147483648')
{
	new_schema($session, "$FULL $ALTER $limit RESTART -2000");
	cured($session, 'orders_id_seq nearly_exhausted', qr/99\.99%/, "used up again, $limit");
	is($session->query($INSERT), 2_147_483_648, "$limit: the cure passes the old ids");
}

new_schema($session,
	q{CREATE SEQUENCE s MAXVALUE 1000 CYCLE; CREATE TABLE t (id int UNIQUE DEFAULT nextval('s'));
	  INSERT INTO t SELECT generate_series(901, 1000) UNION SELECT generate_series(1, 10);
	  SELECT setval('s', 10)});
is($session->query($CATCH_UP), q{}, 'a sequence that has wrapped stays');
healthy($session, 'and is healthy');
is(draw($session, 's'), 11, 'and goes on');
$session->query(q{SELECT setval('s', 900)});
is(finds($session, 's behind_column', qr/no room/, 'until it meets the old rows'),
	q{}, 'for which there is no cure');

# Rows that are committed during the call lie beyond the position at its start.
my $schema = new_schema($session, "$FULL $recipe{negative}");
my $writer = connect_to($node, search_path => $schema);

$writer->query('BEGIN; LOCK orders');
$session->start($CATCH_UP);
$session->wait_until_blocked($writer);
$writer->query("$INSERT; $INSERT; COMMIT");
is_deeply($session->result->{rows}, [], q{the application's new rows are no collision});

done_testing();
