package Bench::Rows::Widen;

# seqlocal.widen, against the commands that one would write by hand.

use strict;
use warnings;

use Bench::Figure;

my %COMMANDS = (
	'ALTER TABLE' => [
		'ALTER TABLE posts ALTER id TYPE bigint', 'ALTER TABLE comments ALTER post TYPE bigint',
		'ALTER SEQUENCE posts_id_seq AS bigint'
	],
	widen => [q{SELECT count(*) FROM seqlocal.widen('posts_id_seq')}]);

# Each sample is rolled back, so that all start from the same tables.
sub _widen
{
	my ($lab) = @_;
	my $rows = $lab->size(500_000, 5000);
	my ($variant) = $lab->variants(
		[
			'CREATE TABLE posts (id serial PRIMARY KEY, title text)',
			"INSERT INTO posts (title) SELECT md5(i::text) FROM generate_series(1, $rows) i",
			'CREATE TABLE comments AS SELECT id AS post, title AS body FROM posts',
			'CREATE INDEX ON comments (post)',
			'ALTER TABLE comments ADD FOREIGN KEY (post) REFERENCES posts',
			'VACUUM ANALYZE posts, comments'
		], 'builtin');
	my $session = $variant->session;
	my %runners;

	for my $name (keys %COMMANDS)
	{
		$runners{$name} = sub {
			my $seconds = $session->seconds('BEGIN', @{ $COMMANDS{$name} });

			$session->query('ROLLBACK');
			return 2 * $rows / $seconds;
		};
	}
	return Bench::Figure->new(
		table => 'Widening a key',
		title => "A key and a foreign key, $rows rows each",
		unit => 'rows/s',
		rate => 1,
		compare => 'cost',
		columns => [ 'ALTER TABLE', 'widen' ],
		samples => $lab->interleave(11, %runners),
		targets => [ [ ['widen'], within => 1.2, 'ALTER TABLE' ] ]);
}

sub rows
{
	return { name => 'widen', measure => \&_widen };
}

1;
