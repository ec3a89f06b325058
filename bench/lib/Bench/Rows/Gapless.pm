package Bench::Rows::Gapless;

# Numbers without gaps, beside a serial column and the counter table that an
# application would otherwise keep.

use strict;
use warnings;

use Bench::Figure;

my @COLUMNS = qw(serial counter gapless number_rows);
my @TABLE = ('CREATE TABLE t (scope int, n bigint, x int, PRIMARY KEY (scope, n))', 'CREATE SEQUENCE s');
my $DEFAULT = q{ALTER TABLE t ALTER n SET DEFAULT nextval('s')};
my $TRIGGER = 'CREATE TRIGGER number BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION';
my %NUMBERING = (
	serial => [$DEFAULT],
	gapless => [ $DEFAULT, 'ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (n, scope)' ],
	number_rows => [ 'ALTER SEQUENCE s SET ACCESS METHOD gapless', "$TRIGGER seqlocal.number_rows('s', 'n', 'scope')" ],
	at_commit => [
		'ALTER TABLE t DROP CONSTRAINT t_pkey', 'ALTER TABLE t ALTER n DROP NOT NULL',
		q{SELECT seqlocal.add_numbering('t', 'n', '{scope}', at_commit => true)}
	],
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
		compare => 'ratio',
		columns => \@COLUMNS,
		samples => $lab->interleave(5, %timers),
		targets => [ [ ['gapless'], within => 1.15, 'serial' ], [ ['number_rows'], within => 1.6, 'serial' ] ]);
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
		compare => 'ratio',
		columns => \@COLUMNS,
		samples => $lab->interleave(9, %runners),
		targets => [ [ \@gapless, faster => 0.9, 'counter' ] ]);
}

# Each transaction inserts its row first, as an application does that needs its id.
sub _slow_transactions
{
	my ($lab) = @_;
	my %runners;

	for my $variant (_variants($lab, qw(counter at_commit)))
	{
		$runners{ $variant->{name} } = sub {
			$variant->pgbench("BEGIN;\nINSERT INTO t (scope) VALUES (1);\n\\sleep 10 ms\nCOMMIT;",
				'--client=8', '--protocol=prepared', $lab->size('--time=2', '--transactions=2'));
		};
	}
	return Bench::Figure->new(
		table => 'Numbers without gaps',
		title => 'Working for 10 ms: clients 8, scopes 1, fsync on',
		unit => 'rows a second',
		rate => 1,
		compare => 'ratio',
		columns => [qw(counter at_commit)],
		samples => $lab->interleave(5, %runners),
		targets => [ [ ['at_commit'], faster => 6, 'counter' ] ]);
}

sub _many_scopes
{
	my ($lab) = @_;
	my ($variant) = _variants($lab, 'number_rows');
	my @sizes = map { $lab->size($_, $_ / 100) } 100_000, 1_000_000;
	my (%timers, %memory);

	for my $scopes (@sizes)
	{
		$timers{"$scopes scopes"} = sub {
			$variant->session->query('TRUNCATE t, s_sl_counters', 'CHECKPOINT');
			my ($seconds, $bytes) =
			  $variant->session->with_peak_memory(sub { shift->seconds("INSERT INTO t SELECT generate_series(1, $scopes)") });

			push @{ $memory{"$scopes scopes"} }, $bytes / $scopes;
			return 1e6 * $seconds / $scopes;
		};
	}

	my @columns = map { "$_ scopes" } @sizes;
	return map {
		Bench::Figure->new(
			table => 'Many scopes in one transaction',
			title => 'number_rows',
			compare => 'ratio',
			columns => \@columns,
			targets => [ [ [ $columns[1] ], within => 1.3, $columns[0] ] ],
			%{$_})
	} { unit => 'microseconds a scope', samples => $lab->interleave(3, %timers) },
	  { unit => 'bytes a scope', samples => \%memory };
}

sub _audit
{
	my ($lab) = @_;
	my ($variant) = _variants($lab, 'number_rows');
	my @sizes = map { $lab->size($_, $_ / 100) } 1_000_000, 10_000_000;
	my (%seconds, %memory);

	for my $rows (@sizes)
	{
		$variant->session->query('TRUNCATE t',
			"INSERT INTO t SELECT s, n FROM generate_series(1, 100) s, generate_series(1, $rows / 100) n ORDER BY 1, 2",
			'VACUUM t', 'CHECKPOINT');
		for (1 .. 3)
		{
			my ($seconds, $bytes) =
			  $variant->session->with_peak_memory(sub { shift->seconds(q{SELECT count(*) FROM seqlocal.audit('s')}) });

			push @{ $seconds{"$rows rows"} }, 1e6 * $seconds / $rows;
			push @{ $memory{"$rows rows"} }, $bytes / 1024;
		}
	}

	my @columns = map { "$_ rows" } @sizes;
	return map { Bench::Figure->new(table => 'Audit', title => '100 scopes', compare => 'ratio', columns => \@columns, %{$_}) }
	  { unit => 'microseconds a row', samples => \%seconds },
	  { unit => 'kB of memory', samples => \%memory, targets => [ [ [ $columns[1] ], within => 1.3, $columns[0] ] ] };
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
	  _single_rows_with($lab, 'off');
}

sub rows
{
	return { name => 'gapless', measure => \&_gapless, private => 1 },
	  {
		name => 'gapless-scale',
		measure => sub { (_many_scopes($_[0]), _audit($_[0])) },
		private => 1,
		unpublished => 1
	  },
	  {
		name => 'gapless-fsync',
		measure => sub { (_single_rows_with($_[0], 'on'), _slow_transactions($_[0])) },
		settings => { fsync => 'on' },
		private => 1
	  };
}

1;
