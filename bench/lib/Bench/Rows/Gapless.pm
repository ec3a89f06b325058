package Bench::Rows::Gapless;

# Numbers without gaps, beside a serial column and the counter table that an
# application would otherwise keep.

use strict;
use warnings;

use Path::Tiny qw(path);

use Bench::Figure;

my @COLUMNS = qw(serial counter gapless number_rows);
my @TABLE = ('CREATE TABLE t (scope int, n bigint, x int, PRIMARY KEY (scope, n))', 'CREATE SEQUENCE s');
my $DEFAULT = q{ALTER TABLE t ALTER n SET DEFAULT nextval('s')};
my $TRIGGER = 'CREATE TRIGGER number BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION';
my %NUMBERING = (
	serial => [$DEFAULT],
	gapless => [$DEFAULT],
	number_rows => ["$TRIGGER seqlocal.number_rows('s', 'n', 'scope')"],
	counter => [
		'CREATE TABLE counters (scope int PRIMARY KEY, n bigint) WITH (fillfactor = 50)',
		q{CREATE FUNCTION number() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
			INSERT INTO counters AS c VALUES (NEW.scope, 1)
			ON CONFLICT (scope) DO UPDATE SET n = c.n + 1 RETURNING n INTO NEW.n;
			RETURN NEW;
		END$$}, "$TRIGGER number()"
	]);

sub _variants
{
	my ($lab, @names) = @_;

	return map { $lab->variants([ @TABLE, @{ $NUMBERING{$_} } ], $_) } @names;
}

# The counter table would take hours: its time is quadratic.
sub _bulk
{
	my ($lab, $title, $rows, @sql) = @_;
	my %timers;

	for my $variant (_variants($lab, qw(serial gapless number_rows)))
	{
		my $session = $variant->session;

		$timers{ $variant->{name} } = sub {
			$session->query('TRUNCATE t', 'CHECKPOINT');
			return $rows / $session->seconds(@sql);
		};
	}
	return Bench::Figure->new(
		table => 'Numbers without gaps',
		title => "$title of $rows rows",
		unit => 'rows a second',
		rate => 1,
		compare => 'gain',
		columns => \@COLUMNS,
		samples => $lab->interleave(5, %timers),
		targets => [ [ ['gapless'], within => 1.1, 'serial' ], [ ['number_rows'], within => 2, 'serial' ] ]);
}

sub _single_rows
{
	my ($lab, $fsync, $clients, $scopes) = @_;
	my @gapless = ($scopes == 1 ? 'gapless' : (), 'number_rows');
	my %runners;

	for my $variant (_variants($lab, qw(serial counter), @gapless))
	{
		$runners{ $variant->{name} } = sub {
			$variant->pgbench("\\set scope random(1, $scopes)\nINSERT INTO t (scope) VALUES (:scope)",
				"--client=$clients", '--protocol=prepared', $lab->size('--time=1', '--transactions=20'));
		};
	}
	return Bench::Figure->new(
		table => 'Numbers without gaps',
		title => "Single rows: clients $clients, scopes $scopes, fsync $fsync",
		unit => 'rows a second',
		rate => 1,
		compare => 'gain',
		columns => \@COLUMNS,
		samples => $lab->interleave(9, %runners),
		targets => [
			[ \@gapless, faster => $scopes > 1 ? (0.7, 'serial') : ($fsync eq 'on' ? 1 : 1.2, 'counter') ]
		]);
}

# Memory is what a new backend has gained by the end of the statement.
sub _many_scopes
{
	my ($lab) = @_;
	my ($variant) = _variants($lab, 'number_rows');
	my @sizes = map { $lab->size($_, $_ / 100) } 10_000, 100_000;
	my (%timers, %memory);

	for my $scopes (@sizes)
	{
		$timers{"$scopes scopes"} = sub {
			my $session = $variant->session;
			my $status = '/proc/' . $session->query('SELECT pg_backend_pid()') . '/status';
			my $private = sub { 1024 * (path($status)->slurp =~ /^RssAnon:\s*(\d+)/m)[0] };

			$session->query('TRUNCATE t', 'ALTER SEQUENCE s RESTART');
			my $before = $private->();
			my $seconds = $session->seconds('BEGIN', "INSERT INTO t SELECT generate_series(1, $scopes)");
			push @{ $memory{"$scopes scopes"} }, ($private->() - $before) / $scopes;
			return 1e6 * ($seconds + $session->seconds('COMMIT')) / $scopes;
		};
	}

	my @columns = map { "$_ scopes" } @sizes;
	return map {
		Bench::Figure->new(
			table => 'Many scopes in one transaction',
			title => 'number_rows',
			compare => 'cost',
			columns => \@columns,
			targets => [ [ [ $columns[1] ], within => 1.3, $columns[0] ] ],
			%{$_})
	} { unit => 'microseconds a scope', samples => $lab->interleave(3, %timers) },
	  { unit => 'bytes a scope', samples => \%memory };
}

sub _single_rows_with
{
	my ($lab, $fsync) = @_;

	return map { _single_rows($lab, $fsync, @{$_}) } [ 1, 1 ], [ 8, 1 ], [ 8, 1000 ];
}

sub _gapless
{
	my ($lab) = @_;
	my $rows = $lab->size(1_000_000, 10_000);

	return _bulk($lab, 'INSERT', $rows, "INSERT INTO t (scope, x) SELECT 1, generate_series(1, $rows)"),
	  _bulk($lab, 'COPY', $rows, 'COPY t (scope) FROM STDIN', "1\n" x $rows),
	  _single_rows_with($lab, 'off'),
	  _many_scopes($lab);
}

sub rows
{
	return { name => 'gapless', measure => \&_gapless, private => 1 },
	  {
		name => 'gapless-fsync',
		measure => sub { _single_rows_with(shift, 'on') },
		settings => { fsync => 'on' },
		private => 1
	  };
}

1;
