package Bench::Rows::Speed;

# Statements that draw many values, by the clock.

use strict;
use warnings;

use Bench::Figure;
use Bench::Sql;
use Bench::Variant;

my @SEQUENCES = (qw(stock cache1000), @Bench::Variant::METHODS);
my $INSERT = 'INSERT ... SELECT';
my @ALL = (@SEQUENCES, 'floor');
my %NEAR_FLOOR = (of => 'seqlocal', versus => 'floor', within => 1.15);
my %NEARLY_TWICE = (of => 'ordered', versus => 'stock', faster => 1.9);

# So many rows take a built-in sequence about a quarter of a second.
my %LOAD_ROWS =
  (bare => 500_000, identity => 500_000, key => 100_000, foreign => 30_000);

sub _scaled
{
	my ($lab, $values) = @_;

	return $lab->size($values, $values / 20);
}

sub _figure
{
	my ($title, %fields) = @_;

	return Bench::Figure->new(
		table => 'Speed',
		title => $title,
		unit => 'ns a value',
		compare => 'gain',
		%fields);
}

# Returns a function for each variant that times a statement in a warm
# connection, in nanoseconds a value.  Options:
#   variants
#   ddl        what to create first, if anything
#   floor_ddl  the same for the floor, if that differs
#   reset      what to run, untimed, before each statement
#   sql
#   values     how many it draws
sub _timers
{
	my ($lab, %options) = @_;
	my %timers;

	for my $variant ($lab->variants(@{ $options{variants} // \@ALL }))
	{
		my $name = $variant->{name};
		my $ddl = $name eq 'floor' && $options{floor_ddl} || $options{ddl};

		$variant->prepare($ddl) if $ddl;

		my $session = $variant->session;
		$timers{$name} = sub {
			$session->query($options{reset}) if $options{reset};
			return 1e9 * $session->seconds($options{sql}) / $options{values};
		};
		$timers{$name}->();
	}
	return %timers;
}

sub _time
{
	my ($lab, %options) = @_;

	return $lab->interleave($lab->size(11, 3), _timers($lab, %options));
}

sub _tight
{
	my ($lab) = @_;
	my $values = _scaled($lab, 1_000_000);

	return _figure(
		'tight query',
		chart => [ 1, 'Tight query' ],
		targets => [
			{ of => 'ordered', versus => 'stock', faster => 4 },
			{ of => 'ordered', versus => 'cache1000', faster => 1.5 },
			\%NEAR_FLOOR,
			{ of => 'snowflake', versus => 'stock', faster => 3.5 }
		],
		samples => _time(
			$lab,
			ddl => 'CREATE SEQUENCE s',
			sql => Bench::Sql::tight($values),
			values => $values));
}

sub _classic
{
	my ($lab) = @_;
	my $values = _scaled($lab, 1_000_000);

	return _figure(
		'classic query',
		chart => [ 4, 'Classic query' ],
		targets => [ \%NEARLY_TWICE, { %NEAR_FLOOR, within => 1.05 } ],
		samples => _time(
			$lab,
			ddl => 'CREATE SEQUENCE s',
			sql => "SELECT count(nextval('s'))
					FROM generate_series(1, ${values}::numeric)",
			values => $values));
}

# A row with four calls spreads its own cost over four values, so the fair
# comparison is with four calls on one sequence.
sub _four_sequences
{
	my ($lab) = @_;
	my $values = _scaled($lab, 1_000_000);
	my @figures;

	for my $method (@Bench::Variant::METHODS)
	{
		my %common = (variants => [$method], values => $values);
		my (undef, $four) = _timers(
			$lab, %common,
			ddl => "$Bench::Sql::CREATE_FOUR; CREATE SEQUENCE s",
			sql => Bench::Sql::tight($values / 4, @Bench::Sql::FOUR));
		my (undef, $one) = _timers($lab, %common,
			sql => Bench::Sql::tight($values / 4, ('s') x 4));

		push @figures,
		  four_figure($method, 'ns a value',
			$lab->interleave($lab->size(11, 3), one => $one, four => $four));
	}
	return @figures;
}

# $samples has the keys "one" and "four".
sub four_figure
{
	my ($method, $unit, $samples) = @_;
	my @columns = ('one sequence', 'four sequences');
	my %target = (of => $columns[1], versus => $columns[0], within => 1.2);
	my %samples;

	@samples{@columns} = @{$samples}{qw(one four)};
	return Bench::Figure->new(
		table => 'Four calls in a row',
		title => $method,
		unit => $unit,
		compare => 'cost',
		columns => \@columns,
		samples => \%samples,
		targets => [ $method eq 'snowflake' ? () : \%target ]);
}

# $statement is "INSERT ... SELECT" or "COPY", and $name one of
# %Bench::Sql::TABLES.  The rest are fields of the figure.
sub _load
{
	my ($lab, $statement, $name, %fields) = @_;
	my $table = $Bench::Sql::TABLES{$name};
	my $rows = _scaled($lab, $LOAD_ROWS{$name});
	my %options = (sql => Bench::Sql::insert_select($table, $rows));

	if ($statement eq 'COPY')
	{
		@options{qw(sql file)} = Bench::Sql::copy($table, $rows);

		# The client sends the file, since the server may be elsewhere.
		$options{sql} =~ s/^COPY/\\copy/;

		# Any volatile default but nextval costs COPY its multi-insert, so the
		# floor here is a constant, which no primary key would accept.
		$options{floor_ddl} =
		  'CREATE UNLOGGED TABLE t (id bigint NOT NULL DEFAULT 1, x int)';
	}
	return _figure(
		"$statement, $table->{title}",
		%fields,
		samples => _time(
			$lab, %options,
			variants => $table->{indexed} ? \@SEQUENCES : \@ALL,
			ddl => $table->{ddl},
			reset => 'TRUNCATE t',
			values => $rows));
}

sub _contended
{
	my ($lab, $crowd) = @_;
	my $clients = $lab->clients($crowd);
	my %runners;

	for my $variant ($lab->variants(@ALL))
	{
		$variant->prepare('CREATE SEQUENCE s');
		$runners{ $variant->{name} } = sub {
			return $variant->pgbench({}, Bench::Variant::script('bulk'),
				"--client=$clients", "--jobs=$clients",
				$lab->size('--time=1', '--transactions=3'));
		};
	}
	return _figure(
		"10,000 values a statement, $clients clients",
		chart => [ $crowd ? 3 : 2, "$clients clients, 10,000 a statement" ],
		unit => 'tps',
		rate => 1,
		targets => [
			{
				of => [ 'ordered', $crowd ? 'snowflake' : () ],
				versus => 'stock',
				faster => 4
			},
			{ of => 'ordered', versus => 'cache1000', faster => 1 },
			{ %NEAR_FLOOR, within => 1.3 }
		],
		samples => $lab->interleave($lab->size(5, 2), %runners));
}

sub rows
{
	my @copy_targets = (targets => [ \%NEARLY_TWICE, \%NEAR_FLOOR ]);

	return (
		'tight' => \&_tight,
		'classic' => \&_classic,
		'four-sequences' => \&_four_sequences,
		'bulk' => sub { _contended(@_, 0) },
		'bulk-crowd' => sub { _contended(@_, 1) },
		'copy' => sub {
			_load(@_, 'COPY', 'bare', @copy_targets,
				chart => [ 5, 'COPY, no index' ]);
		},
		'copy-identity' =>
		  sub { _load(@_, 'COPY', 'identity', @copy_targets) },
		'insert-select' => sub {
			_load(
				@_, $INSERT, 'bare',
				targets => [ \%NEAR_FLOOR ],
				chart => [ 6, "$INSERT, no index" ]);
		});
}

sub indexed_rows
{
	return (
		'copy-key' => sub { _load(@_, 'COPY', 'key') },
		'copy-foreign' => sub { _load(@_, 'COPY', 'foreign') },
		'insert-select-key' => sub {
			_load(@_, $INSERT, 'key', chart => [ 7, "$INSERT, primary key" ]);
		},
		'insert-select-foreign' => sub {
			_load(@_, $INSERT, 'foreign',
				chart => [ 8, 'Also foreign key and index' ]);
		});
}

1;
