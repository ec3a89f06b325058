# A narrow column without a foreign key is found by its values.

use strict;
use warnings;

use HealthReport qw(finds cured healthy);
use List::Util qw(pairs);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main', conf => 'autovacuum = off');
my $session = connect_to($node);
my $schema;

# Posts up to a position.  Columns of every schema are searched, so the last one goes.
sub posts_up_to
{
	my ($position, $sql) = @_;

	$session->query("DROP SCHEMA $schema CASCADE") if $schema;
	$schema = $session->query(q{SELECT 'of_' || txid_current()});
	$session->query(
		"CREATE SCHEMA $schema; SET search_path = $schema; CREATE TABLE posts (id bigserial PRIMARY KEY);
		 SELECT setval('posts_id_seq', $position - 2000); INSERT INTO posts SELECT FROM generate_series(1, 2000); $sql");
	return;
}

sub suggested
{
	return join q{,}, map { /column \w+\.(\S+) may hold these ids/ ? $1 : () }
	  @{ $session->attempt(q{SELECT seqlocal.widen('posts_id_seq', dry_run => true)})->{notices} };
}

my $LIKES = 'INSERT INTO likes (target) SELECT id FROM posts WHERE id % 3 = 0 AND id < 2147483647';

# name => [the position, SQL]
for my $case (
	pairs
	'integer' => [ 2_100_000_000, "CREATE TABLE likes (target int); $LIKES" ],
	'smallint' => [ 30_000, "CREATE TABLE likes (target smallint); $LIKES" ],
	'just outgrown' => [ 2**31 + 500, "CREATE TABLE likes (target int); $LIKES" ],
	'with a marker' => [ 2_100_000_000, "CREATE TABLE likes (target int); $LIKES; INSERT INTO likes VALUES (-1), (2147483647)" ],
	'whose posts are gone' => [ 2_100_000_000, "CREATE TABLE likes (target int); $LIKES; TRUNCATE posts" ],
	'partitioned' => [
		2_100_000_000,
		"CREATE TABLE likes (target int, k int) PARTITION BY LIST (k); CREATE TABLE leaf PARTITION OF likes DEFAULT; $LIKES"
	],
	'large, and empty at its end' => [
		2_100_000_000,
		"CREATE TABLE likes (target int, pad text DEFAULT repeat('x', 900)) WITH (fillfactor = 10);
		 $LIKES; INSERT INTO likes (target) SELECT generate_series(1, 600); DELETE FROM likes WHERE target <= 600"
	],
	'large, without an index' => [
		2_100_000_000,
		"CREATE TABLE likes (target int, pad text DEFAULT repeat('x', 900)) WITH (fillfactor = 10);
		 INSERT INTO likes (target) SELECT generate_series(1, 600); $LIKES"
	])
{
	posts_up_to(@{ $case->value });
	is(suggested(), 'likes.target', $case->key . q{: widen's dry run names it});
	like(
		finds($session, 'posts_id_seq narrow_column', qr/\.likes\.target has no foreign key/, $case->key),
		qr/also => ARRAY\['\w+\.likes\.target'\]/, $case->key . ': so does the cure');
}

posts_up_to(2_100_000_000, "CREATE TABLE likes (target int); $LIKES");
$session->query("CREATE ROLE monitor LOGIN IN ROLE pg_monitor; GRANT USAGE ON SCHEMA $schema TO monitor; GRANT SELECT ON posts TO monitor");
finds(connect_to($node, user => 'monitor', search_path => $schema),
	'posts_id_seq not_checked', qr/could not read 1\.\z/, 'a column that the role may not read');
cured($session, 'posts_id_seq narrow_column', qr/ends at 2147483647/, 'widening it');

for my $position (2_100_000_000, 2**31 - 1000, 2**31 + 1000)
{
	for my $case (
		pairs
		'hashes' => 'hashint4(i) FROM generate_series(1, 5000) i',
		'positive hashes' => 'hashint4(i) & 2147483647 FROM generate_series(1, 5000) i',
		'hashes with a round end' => '(hashint4(i) & 2147483647) % 2099990000 FROM generate_series(1, 50000) i',
		'a few hashes' => 'hashint4(i) & 2147483647 FROM generate_series(1, 20) i',
		'timestamps' => '2050000000 + 60 * i FROM generate_series(1, 5000) i',
		'small numbers' => 'i FROM generate_series(1, 5000) i')
	{
		posts_up_to($position, 'CREATE TABLE files (n int); INSERT INTO files SELECT ' . $case->value);
		healthy($session, $case->key . " raise no alarm at $position");
		is(suggested(), q{}, $case->key . ": nor in widen at $position");
	}
}

# Among dense ids, every small number is one.
for my $case (
	pairs
	33_000 => 'hashint4(i) & 32767 FROM generate_series(1, 5000) i',
	30_000 => q{unnest('{999, 1999, 29900}'::int[])})
{
	posts_up_to($case->key,
		"INSERT INTO posts SELECT generate_series(1, ${\ $case->key} - 2000); CREATE TABLE files (n smallint); INSERT INTO files SELECT " . $case->value);
	healthy($session, $case->value . ' raises no alarm beside dense ids');
}
$session->query('CREATE TABLE likes (target smallint); INSERT INTO likes SELECT id FROM posts WHERE id % 100 = 0');
finds($session, 'posts_id_seq narrow_column', qr/likes\.target/, 'but their own column does');

posts_up_to(
	2_100_000_000, q{CREATE TABLE events (payload jsonb, post int GENERATED ALWAYS AS ((payload ->> 'id')::int) STORED);
	INSERT INTO events SELECT to_jsonb(posts) FROM posts});
finds($session, 'posts_id_seq narrow_column', qr/events\.post /, 'a generated column');
posts_up_to(2_100_000_000, 'ALTER TABLE posts ADD old int GENERATED ALWAYS AS (id) STORED');
finds($session, 'posts_id_seq nearly_exhausted', qr/posts\.old/, 'one that is a limit is reported once');

posts_up_to(1_000_000_000, "CREATE TABLE likes (target int); $LIKES");
healthy($session, 'a column that is half full');

done_testing();
