package Bench::Rows::Instructions;

# The rows whose differences are too small for the clock.

use strict;
use warnings;

use Bench::Callgrind;
use Bench::Figure;
use Bench::Rows::Speed;
use Bench::Sql;
use Bench::System qw(capture);
use Bench::Variant;

my @METHODS = @Bench::Variant::METHODS;
my @SEQUENCES = (qw(stock builtin), @METHODS);
my %CHEAP_WHEN_UNUSED = (of => 'builtin', versus => 'stock', within => 1.01);
my %COLUMNS = (
	serial => 'bigserial',
	identity => 'bigint GENERATED ALWAYS AS IDENTITY');

# Options, beside those of Bench::Callgrind::per_transaction:
#   name      the start of the profiles' names
#   variants
#   ddl
#   values    what to divide a transaction's count by, if it draws many
sub _samples
{
	my ($lab, %options) = @_;
	my $bulk = $options{values};
	my %samples;

	for my $variant ($lab->variants(@{ $options{variants} }))
	{
		my $name = $variant->{name};

		$variant->prepare($options{ddl});
		my $count = Bench::Callgrind::per_transaction(
			$variant,
			protocol => 'prepared',
			warm_up => $bulk ? 3 : $lab->size(200, 50),
			transactions => $bulk ? 2 : $lab->size(640, 128),
			profile => "$lab->{results}/profiles/$options{name}.$name",
			%options);
		$samples{$name} = [ $count / ($bulk // 1) ];
		$lab->progress;
	}
	return \%samples;
}

# Takes the options of _samples, and the figure's title and targets.
sub _count
{
	my ($lab, %options) = @_;
	my $bulk = $options{values};

	return Bench::Figure->new(
		table => 'Instructions, ' . ($bulk ? 'many values' : 'one value'),
		title => $options{title},
		unit => $bulk ? 'a value' : 'a transaction',
		compare => $bulk ? 'gain' : 'change',
		targets => $options{targets} // [],
		samples => _samples($lab, %options));
}

sub _insert
{
	my ($lab, $column) = @_;

	return map {
		_count(
			$lab,
			name => "count-$column-$_",
			title => "single-row INSERT, $column, $_",
			variants => \@SEQUENCES,
			ddl => "CREATE TABLE t (id $COLUMNS{$column})",
			script => 'INSERT INTO t DEFAULT VALUES;',
			protocol => $_,
			targets => [
				\%CHEAP_WHEN_UNUSED,
				{
					of => [qw(ordered seqlocal)],
					versus => 'stock',
					within => $_ eq 'simple' ? 1.01 : 1
				}
			])
	} qw(simple prepared);
}

sub _select_only
{
	my ($lab) = @_;

	return map {
		_count(
			$lab,
			name => "count-select-$_",
			title => "pgbench's select-only, $_",
			variants => [qw(stock builtin)],
			ddl => q{},
			script => capture(qw(pgbench --show-script=select-only)),
			protocol => $_,
			targets => [ \%CHEAP_WHEN_UNUSED ])
	} qw(simple prepared);
}

sub _tight
{
	my ($lab) = @_;

	return _count(
		$lab,
		name => 'count-tight',
		title => 'tight query',
		variants => [ @SEQUENCES, qw(cache1000 floor) ],
		ddl => 'CREATE SEQUENCE s',
		script => Bench::Sql::tight(10_000),
		values => 10_000,
		targets => [
			\%CHEAP_WHEN_UNUSED,
			{ of => 'seqlocal', versus => 'floor', within => 1.15 }
		]);
}

sub _four_sequences
{
	my ($lab) = @_;
	my %calls = (one => [ ('s1') x 4 ], four => \@Bench::Sql::FOUR);
	my %samples;

	for my $kind (sort keys %calls)
	{
		my $counts = _samples(
			$lab,
			name => "count-four-$kind",
			variants => \@METHODS,
			ddl => $Bench::Sql::CREATE_FOUR,
			script => Bench::Sql::tight(5000, @{ $calls{$kind} }),
			values => 20_000);

		$samples{$_}{$kind} = $counts->{$_} for @METHODS;
	}
	return map {
		Bench::Rows::Speed::four_figure($_, 'instructions a value',
			$samples{$_})
	} @METHODS;
}

sub _load
{
	my ($lab, $row, $statement, @names) = @_;
	my $rows = $lab->size(1000, 200);
	my @figures;

	for my $name (@names)
	{
		my $table = $Bench::Sql::TABLES{$name};
		my ($sql, $file) =
		  $statement eq 'COPY'
		  ? Bench::Sql::copy($table, $rows)
		  : Bench::Sql::insert_select($table, $rows);

		push @figures,
		  _count(
			$lab,
			name => "$row-$name",
			title => "$statement, $table->{title}",
			variants => [ 'stock', @METHODS ],
			ddl => $table->{ddl},
			script => $sql =~ s/;?\z/;/r,
			values => $rows);
	}
	return @figures;
}

sub _first_in_connection
{
	my ($lab) = @_;
	my %samples;

	for my $variant ($lab->variants(@SEQUENCES))
	{
		$variant->prepare('CREATE SEQUENCE s');

		# The first connection after DDL may have to rebuild shared caches.
		$variant->psql(q{SELECT nextval('s')});
		$samples{ $variant->{name} } =
		  [ Bench::Callgrind::per_connection($variant, q{nextval('s')}) ];
		$lab->progress;
	}
	return Bench::Figure->new(
		table => 'Instructions, one value',
		title => 'connect, first call, exit',
		unit => 'a connection',
		compare => 'change',
		samples => \%samples);
}

sub rows
{
	my @tables = qw(bare key foreign);

	return (
		'count-tight' => \&_tight,
		'count-four' => \&_four_sequences,
		'count-copy' => sub { _load(@_, 'count-copy', 'COPY', @tables) },
		'count-insert-select' => sub {
			_load(@_, 'count-insert-select', 'INSERT ... SELECT', @tables);
		},
		'count-serial' => sub { _insert(@_, 'serial') },
		'count-identity' => sub { _insert(@_, 'identity') },
		'count-select' => \&_select_only,
		'count-connection' => \&_first_in_connection);
}

1;
