package Bench::Rows::Bulk;

# Statements that draw many values: their time, their WAL, and the index that
# they leave.

use strict;
use warnings;

use List::Util qw(max sum0);
use Path::Tiny qw(tempfile);
use Time::HiRes qw(sleep);

use Bench::Callgrind;
use Bench::Chart;
use Bench::Figure;
use Bench::System qw(capture now one_core);

my @METHODS = @Bench::Variant::METHODS;
my @KINDS = (qw(stock cache1000), @METHODS);
my $TIGHT = $Bench::Variant::TIGHT;
my $BARE = [ 'CREATE SEQUENCE s', q{CREATE UNLOGGED TABLE t (id bigint DEFAULT nextval('s'), x int)} ];
my $KEY = 'CREATE TABLE t (id bigserial PRIMARY KEY, x int)';
my $FOREIGN = [
	'CREATE TABLE c (id int PRIMARY KEY)', 'INSERT INTO c VALUES (1)',
	'CREATE TABLE t (id bigserial PRIMARY KEY, x int REFERENCES c)', 'CREATE INDEX ON t (x)'
];

# Times a statement in a warm connection.  "%d" stands for its size; a COPY
# gets so many rows.
sub _alone
{
	my ($lab, $title, $ddl, $statement, $full) = @_;
	my $rows = $lab->size($full, $full / 20);
	my @sql = $statement =~ /^COPY/ ? ($statement, "1\n" x $rows) : sprintf $statement, $rows;
	my %timers;

	for my $variant ($lab->variants($ddl, @KINDS))
	{
		my $session = $variant->session;

		$timers{ $variant->{name} } = sub {
			$session->query('TRUNCATE t');
			return $rows / $session->seconds(@sql) / 1e6;
		};
		$timers{ $variant->{name} }->();
	}
	return Bench::Figure->new(
		table => $Bench::Chart::TABLE,
		title => $title,
		unit => 'million values a second',
		rate => 1,
		compare => 'ratio',
		columns => \@KINDS,
		samples => $lab->interleave(41, %timers));
}

sub _one_client
{
	my ($lab) = @_;
	my $copy = 'COPY t (x) FROM STDIN';

	return map { _alone($lab, @{$_}) } (
		[ 'query that only draws', $BARE, $TIGHT, 200_000 ],
		[ 'COPY, no index', $BARE, $copy, 100_000 ],
		[ 'COPY, primary key', $KEY, $copy, 40_000 ],
		[ 'COPY, with a foreign key too', $FOREIGN, $copy, 10_000 ]);
}

# Every round has each number of clients, so those compare too.
sub _contention
{
	my ($lab) = @_;
	my @counts = (1, 2, 8, 32);
	my %runners;

	for my $variant ($lab->variants('CREATE SEQUENCE s', @KINDS, 'floor'))
	{
		for my $clients (@counts)
		{
			$runners{"$clients $variant->{name}"} = sub {
				10_000 / 1e6 * $variant->pgbench(sprintf($TIGHT, 10_000), "--client=$clients",
					'--protocol=prepared', $lab->size('--time=1', '--transactions=2'));
			};
		}
	}

	my $samples = $lab->interleave(15, %runners);
	my @figures;

	for my $clients (@counts)
	{
		push @figures, Bench::Figure->new(
			table => $Bench::Chart::TABLE,
			title => $clients == 1 ? '1 client that only draws' : "$clients clients that only draw",
			unit => 'million values a second',
			rate => 1,
			compare => 'ratio',
			unpublished => $clients != 2 && $clients != 8,
			columns => [ @KINDS, 'floor' ],
			samples => {
				map { ($_ => $samples->{"$clients $_"}, "$_ alone" => $samples->{"1 $_"}) }
				  @KINDS, 'floor'
			},
			targets => $clients == 1 ? [] : [
				[ ['ordered'], faster => 1, 'cache1000' ],
				[ ['snowflake'], faster => 0.85, 'cache1000' ],
				map { [ [$_], faster => 1, "$_ alone" ] } qw(ordered snowflake)
			]);
	}
	return @figures;
}

# A B-tree packs its pages only where rows arrive at its right edge.
sub _key_size
{
	my ($lab) = @_;
	my @variants = $lab->variants($KEY, qw(stock ordered seqlocal));
	my @runs = (
		map({ [ $_->{name}, $_ ] } @variants),
		map { [ "max_block $_", $variants[-1], "seqlocal.max_block=$_" ] } 1024, 64, 8);
	my @figures;

	for my $clients (2, 8)
	{
		my %samples;

		for my $run (@runs)
		{
			my ($name, $variant, @settings) = @{$run};

			$variant->query('TRUNCATE t');
			$variant->pgbench('INSERT INTO t (x) SELECT generate_series(1, 10000)',
				"--client=$clients", '--transactions=' . $lab->size(80, 8) / $clients, @settings);
			$samples{$name} = [ $variant->query(q{SELECT pg_indexes_size('t') / 1e6}) ];
		}
		push @figures, Bench::Figure->new(
			table => 'Primary key after concurrent INSERT ... SELECT',
			title => "$clients clients",
			unit => 'MB',
			compare => 'ratio',
			columns => [ map { $_->[0] } @runs ],
			samples => \%samples);
	}
	return @figures;
}

# Distances between positions would count page headers and other processes'
# records, which vary by more than the variants may differ.
sub _wal_of
{
	my ($variant, $values, $statements) = @_;
	my $start = $variant->query('SELECT pg_current_wal_insert_lsn()');

	$variant->pgbench(sprintf($TIGHT, $values), "--transactions=$statements");
	my $end = $variant->query(q{SELECT pg_logical_emit_message(true, 'flush', '')});

	return sum0 capture('pg_waldump', "--path=$variant->{server}{directory}/data",
		"--start=$start", "--end=$end") =~ m{^rmgr: Sequence +len \(rec/tot\): *\d+/ *(\d+)}mg;
}

sub _wal_and_instructions
{
	my ($lab) = @_;
	my @variants = $lab->variants($BARE, 'stock', @METHODS);
	my $file = tempfile();
	my %common = (table => 'WAL and instructions in bulk', columns => [ 'stock', @METHODS ]);
	my @figures;

	$file->spew("1\n" x 5000);

	# In the other order, the small draws would live off what the large one logged.
	for my $pace ([ 1, 2000 ], [ 1_000_000, 1 ])
	{
		push @figures, Bench::Figure->new(
			%common,
			title => "$pace->[1] x $pace->[0] values",
			unit => 'bytes of WAL',
			samples => { map { $_->{name} => [ _wal_of($_, @{$pace}) ] } @variants });
	}
	Bench::Callgrind::attach($lab);
	for my $load ([ query => sprintf $TIGHT, 5000 ], [ COPY => "COPY t (x) FROM '$file';" ])
	{
		push @figures, Bench::Figure->new(
			%common,
			title => "$load->[0] of 5000 values",
			unit => 'instructions',
			samples => Bench::Callgrind::count($lab, @{$load}, 'simple', 4, @variants));
	}
	return @figures;
}

# Milliseconds that somebody else takes while clients draw in bulk
sub _bystander
{
	my ($variant, $clients, $sql) = @_;
	my $session = $variant->session;
	my @drawers = map { $variant->session } 1 .. $clients;
	my @times;

	$_->start(q{DO 'DECLARE stop timestamptz := clock_timestamp() + ''1 s''; BEGIN
		WHILE clock_timestamp() < stop LOOP PERFORM count(nextval(''s''))
		FROM (SELECT generate_series(1, 100000)) g; END LOOP; END'}) for @drawers;
	my $end = now() + 0.9;
	while (now() < $end)
	{
		push @times, 1000 * $session->seconds($sql);
		sleep 0.01;
	}
	$_->finish for @drawers;
	return @times;
}

# Trying for the page's lock again and again must starve nobody, and must cost
# nothing where the holder cannot run meanwhile.
sub _fairness
{
	my ($lab) = @_;
	my @variants = $lab->variants($BARE, qw(stock ordered));
	my %common = (table => 'Beside clients that draw in bulk', columns => [qw(stock ordered)]);
	my (@figures, %runners);

	for my $sql ('CHECKPOINT', 'INSERT INTO t DEFAULT VALUES')
	{
		my %times = map { $_->{name} => [ _bystander($_, 4, $sql) ] } @variants;
		my %worst = map { $_ => [ max @{ $times{$_} } ] } keys %times;

		push @figures,
		  map { Bench::Figure->new(%common, title => "$sql, beside 4", %{$_}) }
		  { unit => 'ms', samples => \%times }, { unit => 'ms at worst', samples => \%worst };
	}

	$lab->restart_servers(one_core());
	for my $variant (@variants)
	{
		$runners{ $variant->{name} } =
		  sub { $variant->pgbench(sprintf($TIGHT, 10_000), qw(--client=4 --time=1)) };
	}
	return @figures,
	  Bench::Figure->new(
		%common,
		title => '4 clients on one core',
		unit => 'statements a second',
		rate => 1,
		compare => 'ratio',
		samples => $lab->interleave(15, %runners),
		targets => [ [ ['ordered'], faster => 3.5, 'stock' ] ]);
}

sub rows
{
	return (
		{ name => 'bulk', measure => \&_one_client },
		{ name => 'clients', measure => \&_contention },
		{ name => 'key-size', measure => \&_key_size },
		{ name => 'fairness', measure => \&_fairness, private => 1, unpublished => 1 },
		{ name => 'bulk-cost', measure => \&_wal_and_instructions, private => 1 });
}

1;
