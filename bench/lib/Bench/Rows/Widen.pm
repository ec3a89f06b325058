package Bench::Rows::Widen;

# seqlocal.widen against the commands that one would write by hand, and its dry run.

use strict;
use warnings;

use Bench::Figure;

my $WIDEN = q{SELECT count(*) FROM seqlocal.widen('posts_id_seq'%s)};
my @ALTERS = ('ALTER TABLE posts ALTER id TYPE bigint', 'ALTER SEQUENCE posts_id_seq AS bigint');

sub _posts
{
	my ($rows) = @_;

	return 'CREATE TABLE posts (id serial PRIMARY KEY, title text)',
	  "INSERT INTO posts (title) SELECT md5(i::text) FROM generate_series(1, $rows) i";
}

sub _comments
{
	return 'CREATE TABLE comments AS SELECT id AS post, title AS body FROM posts',
	  'CREATE INDEX ON comments (post)', 'ALTER TABLE comments ADD FOREIGN KEY (post) REFERENCES posts';
}

# Each sample is rolled back, so that all start from the same tables.
sub _real_run
{
	my ($lab, $title, $rows, $setup, @alters) = @_;
	my ($variant) = $lab->variants([ @{$setup}, 'VACUUM ANALYZE' ], 'builtin');
	my $session = $variant->session;
	my %commands = ('ALTER TABLE' => \@alters, widen => [ sprintf $WIDEN, q{} ]);
	my %runners;

	for my $name (keys %commands)
	{
		$runners{$name} = sub {
			my $seconds = $session->seconds('BEGIN', @{ $commands{$name} });

			$session->query('ROLLBACK');
			return $rows / $seconds;
		};
	}
	return Bench::Figure->new(
		table => 'Widening a key',
		title => "$title, $rows rows in all",
		unit => 'rows a second',
		rate => 1,
		compare => 'ratio',
		columns => [ 'ALTER TABLE', 'widen' ],
		samples => $lab->interleave(11, %runners),
		targets => [ [ ['widen'], within => 1.1, 'ALTER TABLE' ] ]);
}

# Ten dependents for each set: six of posts, and a table with four of its own
sub _dependents
{
	my ($sets) = @_;

	return map {
		(
			"CREATE TABLE t$_ (post int PRIMARY KEY CHECK (post > 0) REFERENCES posts, n int, UNIQUE (n, post))",
			"CREATE VIEW v$_ AS SELECT id, title FROM posts WHERE id > $_",
			"CREATE VIEW w$_ AS SELECT id, n FROM v$_ JOIN t$_ ON post = id",
			"CREATE FUNCTION f$_() RETURNS bigint RETURN (SELECT max(id) FROM posts)",
			"CREATE POLICY p$_ ON posts USING (id > $_)",
			"CREATE STATISTICS s$_ ON id, title FROM posts",
			"CREATE TRIGGER g$_ BEFORE UPDATE OF id ON posts FOR EACH ROW
			 EXECUTE FUNCTION suppress_redundant_updates_trigger()")
	} 1 .. $sets;
}

# Each sample has a new backend.  Takes the rows and the sets for N / 10 and for N.
sub _dry_run
{
	my ($lab, $title, $factor, @sizes) = @_;
	my %runners;

	for my $case ([ 'N / 10', 'builtin', $sizes[0] ], [ 'N', 'ordered', $sizes[1] ])
	{
		my ($column, $name, $size) = @{$case};
		my ($variant) = $lab->variants([ _posts($size->[0]), _dependents($size->[1]), 'VACUUM ANALYZE' ], $name);

		$runners{$column} = sub {
			return 1000 * $variant->session->seconds('SET client_min_messages = warning', sprintf $WIDEN, ', dry_run => true');
		};
	}
	return Bench::Figure->new(
		table => 'The dry run of widen',
		title => $title,
		unit => 'ms',
		columns => [ 'N / 10', 'N' ],
		samples => $lab->interleave(11, %runners),
		targets => [ [ ['N'], within => $factor, 'N / 10' ] ]);
}

sub _widen
{
	my ($lab) = @_;
	my $rows = $lab->size(2_000_000, 10_000);
	my $sets = $lab->size(200, 10);

	return _real_run($lab, 'A key', $rows, [ _posts($rows) ], @ALTERS),
	  _real_run($lab, 'A key and a foreign key', $rows, [ _posts($rows / 2), _comments() ],
		@ALTERS, 'ALTER TABLE comments ALTER post TYPE bigint'),
	  _dry_run($lab, "Ten dependents, N = $rows rows", 1.5, [ $rows / 10, 1 ], [ $rows, 1 ]),
	  _dry_run($lab, "N = ${\ (10 * $sets)} dependents", 15, [ 1000, $sets / 10 ], [ 1000, $sets ]);
}

sub rows
{
	return { name => 'widen', measure => \&_widen };
}

1;
