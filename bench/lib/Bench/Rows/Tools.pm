package Bench::Rows::Tools;

# The tools, and DDL, among very many objects.

use strict;
use warnings;

use Bench::Figure;

my %CROWDED = (private => 1, in_memory => 1, unpublished => 1);
my $PARTITION = 'CREATE TABLE t%1$s PARTITION OF t FOR VALUES IN (%1$s)';

# Runs a command for $count numbers, which stand for "%1$s", and commits often
# enough for the lock table.
sub _repeat
{
	my ($count, $command) = @_;

	return "DO \$do\$ BEGIN FOR i IN 1 .. $count LOOP EXECUTE format(\$\$$command\$\$, i);
		IF i % 100 = 0 THEN COMMIT; END IF; END LOOP; END \$do\$";
}

# Each sample has a new backend, whose peak memory counts.
sub _alter
{
	my ($lab, $partitions) = @_;
	my (%runners, %megabytes);

	for my $variant (
		$lab->variants(
			[
				'CREATE TABLE r (id int PRIMARY KEY)',
				'CREATE TABLE t (part int, r int REFERENCES r) PARTITION BY LIST (part)',
				_repeat($partitions, $PARTITION)
			],
			qw(stock builtin)))
	{
		$runners{ $variant->{name} } = sub {
			my $session = $variant->session;
			my $seconds = $session->seconds('BEGIN', 'ALTER TABLE t ALTER r SET NOT NULL');

			push @{ $megabytes{ $variant->{name} } }, $session->query(
				q{SELECT substring(pg_read_file('/proc/self/status')
				                   FROM 'VmHWM:\s*(\d+)')::int / 1024.0});
			$session->query('ROLLBACK');
			return 1000 * $seconds;
		};
	}

	my %common = (
		table => 'ALTER TABLE without a sequence',
		title => "SET NOT NULL on a foreign key, $partitions partitions",
		compare => 'change',
		columns => [qw(stock builtin)],
		targets => [ [ ['builtin'], within => 1.1, 'stock' ] ]);

	return Bench::Figure->new(%common, unit => 'ms', samples => $lab->interleave(15, %runners)),
	  Bench::Figure->new(%common, unit => 'MB at peak', samples => \%megabytes);
}

# Times a query in a new backend, and undoes what it has moved.
sub _timer
{
	my ($variant, $sql, $undo) = @_;

	return sub {
		my $seconds = $variant->session->seconds("SELECT count(*) FROM $sql");

		$variant->query($undo) if $undo;
		return 1000 * $seconds;
	};
}

# Each sequence feeds a primary key, and is behind it.  pg_sequences needs a lock
# on each, which is why this row's servers have more than the default.
sub _sequences
{
	my ($lab) = @_;
	my $size = $lab->size(10_000, 200);
	my $table = 'CREATE TABLE t%1$s (id bigserial PRIMARY KEY); INSERT INTO t%1$s VALUES (100)';
	my ($small) = $lab->variants(_repeat($size / 10, $table), 'builtin');
	my ($large) = $lab->variants(_repeat($size, $table), 'ordered');
	my $rewind = 'SELECT count(setval(seqrelid, 1)) FROM pg_sequence';
	my @figures;

	$_->query('ANALYZE') for $small, $large;
	for my $call ('seqlocal.metrics', map { "seqlocal.$_(current_schema::regnamespace)" } qw(health catch_up))
	{
		my $undo = $call =~ /catch_up/ && $rewind;
		my %peer = $call =~ /metrics/ ? (pg_sequences => _timer($large, 'pg_sequences WHERE last_value IS NULL')) : ();

		push @figures, Bench::Figure->new(
			table => 'The tools',
			title => ($call =~ /\.(\w+)/)[0] . ", N = $size sequences",
			unit => 'ms',
			columns => [ 'N / 10', 'N', 'pg_sequences' ],
			samples => $lab->interleave(
				$call =~ /metrics/ ? 15 : 5,
				'N / 10' => _timer($small, $call, $undo),
				N => _timer($large, $call, $undo),
				%peer),
			targets => [ [ ['N'], within => 15, 'N / 10' ], [ ['N'], within => 3, 'pg_sequences' ] ]);
	}
	return @figures;
}

sub _growth
{
	my ($lab, $things, $size, $ddl, %calls) = @_;
	my ($small, $large) =
	  map { $lab->variants($ddl->($size / $_->[0]), $_->[1]) } [ 10, 'builtin' ], [ 1, 'ordered' ];

	return map {
		Bench::Figure->new(
			table => 'The tools',
			title => "$_, N = $size $things",
			unit => 'ms',
			columns => [ 'N / 10', 'N' ],
			samples => $lab->interleave(
				3, 'N / 10' => _timer($small, $calls{$_}), N => _timer($large, $calls{$_})),
			targets => [ [ ['N'], within => /one/ ? 1.5 : 15, 'N / 10' ] ])
	} sort keys %calls;
}

sub _partitions_and_schemas
{
	my ($lab) = @_;
	my %all = (health => 'seqlocal.health()', catch_up_all => 'seqlocal.catch_up_all()');
	my $tenant = q{CREATE SCHEMA s%1$s CREATE TABLE t (id serial, at date DEFAULT now());
		CREATE FUNCTION s%1$s.f() RETURNS int LANGUAGE sql AS 'SELECT 1'};

	return _growth(
		$lab, 'partitions', $lab->size(3000, 100),
		sub { [ 'CREATE TABLE t (id serial) PARTITION BY LIST (id)', _repeat($_[0], $PARTITION) ] },
		%all),
	  _growth(
		$lab, 'schemas', $lab->size(4000, 100),
		sub { _repeat($_[0], $tenant) },
		%all, 'health of one' => q{seqlocal.health('s1')});
}

sub rows
{
	return (
		{
			%CROWDED,
			name => 'alter',
			measure => sub { map { _alter($_[0], $_ * $_[0]->size(300, 20)) } 1, 10 }
		},
		{
			%CROWDED,
			name => 'tools',
			measure => \&_sequences,
			apart => 1,
			settings => { max_locks_per_transaction => 256 }
		},
		{ %CROWDED, name => 'growth', measure => \&_partitions_and_schemas, apart => 1 });
}

1;
