package Bench::Rows::Growth;

# The time of an operation at one size and at ten times that size.  Work that
# is quadratic shows as a ratio far above ten.

use strict;
use warnings;

use Bench::Figure;
use Bench::Sql;

my @COLUMNS = ('N', '10 N');

# The larger size fits the processor's caches less well, so both leave room.
my $PROPORTIONAL = 15;
my $CONSTANT = 1.5;

# A CHECK constraint is not planned, so its call is the server's own.
my $DRAWING_CHECK = q{CHECK (nextval('checked') > 0)};

# Returns what $function gives for $size, and for ten times that.
sub _at_both
{
	my ($size, $function) = @_;

	return map { $function->($_) } $size, 10 * $size;
}

# $timers holds a function for each of the two sizes, which returns seconds.
sub _figure
{
	my ($lab, $title, $timers, %options) = @_;
	my %milliseconds;

	for my $index (0, 1)
	{
		$milliseconds{ $COLUMNS[$index] } =
		  sub { 1000 * $timers->[$index]->() };
	}
	return Bench::Figure->new(
		table => 'Growth',
		title => $title,
		unit => 'ms',
		compare => 'cost',
		columns => \@COLUMNS,
		samples => $lab->interleave($options{rounds} // 3, %milliseconds),
		targets => [
			{
				of => $COLUMNS[1],
				versus => $COLUMNS[0],
				within => $options{within} // $PROPORTIONAL
			}
		]);
}

# Times $sql in a new connection, whose caches are empty at either size.
# "before" and "after" are statements to run around it, untimed.
sub _timer
{
	my ($variant, $sql, %around) = @_;

	return sub {
		my $session = $variant->session;

		$session->query($around{before}) if $around{before};

		my $seconds = $session->seconds($sql);
		$session->query($around{after}) if $around{after};
		return $seconds;
	};
}

sub _query_string
{
	my ($lab) = @_;
	my $size = $lab->size(10_000, 1000);
	my $variant = $lab->isolated_variant('seqlocal', 'CREATE SEQUENCE q');
	my $statement = 'CREATE SEQUENCE IF NOT EXISTS q USING seqlocal;';
	my $timer =
	  sub { _timer($variant, "SELECT repeat('$statement', $_[0]) \\gexec") };

	return _figure(
		$lab,
		"one query string of N = $size statements with USING",
		[ _at_both($size, $timer) ]);
}

sub _partitions
{
	my ($lab) = @_;
	my $size = $lab->size(200, 20);
	my $timer = sub {
		my ($partitions) = @_;
		my $variant = $lab->isolated_variant(
			'seqlocal',
			qq{CREATE SEQUENCE s; CREATE SEQUENCE checked;
			   CREATE TABLE t (id bigint DEFAULT nextval('s'), part int,
							   $DRAWING_CHECK) PARTITION BY LIST (part)});

		$variant->query(
			Bench::Sql::loop(
				$partitions, 100,
				q{EXECUTE format('CREATE TABLE %I PARTITION OF t FOR VALUES IN (%s)',
								 't' || i, i)}));
		return _timer(
			$variant,
			qq{WITH added AS (
				   INSERT INTO t (part)
				   SELECT i % $partitions + 1
				   FROM generate_series(1, 20 * $partitions) AS i
				   RETURNING currval('s'))
			   SELECT count(*) FROM added});
	};

	return _figure(
		$lab,
		"20 N rows, RETURNING currval, into N = $size partitions "
		  . 'whose CHECK draws',
		[ _at_both($size, $timer) ]);
}

# Returns N, a database with N sequences, and one with ten times as many.
sub _many_sequences
{
	my ($lab) = @_;
	my $size = $lab->size(3000, 100);
	my $fill = sub {
		my ($count) = @_;
		my $variant = $lab->isolated_variant(
			'seqlocal',
			qq{CREATE SEQUENCE s; CREATE SEQUENCE checked;
			   CREATE UNLOGGED TABLE t
				   (id bigint DEFAULT nextval('s'), $DRAWING_CHECK)});

		$variant->query(Bench::Sql::create_many($count));
		return { variant => $variant, count => $count };
	};

	return $size,
	  @{ $lab->keep(sequences => sub { [ _at_both($size, $fill) ] }) };
}

sub _used
{
	my ($lab) = @_;
	my ($size, @databases) = _many_sequences($lab);
	my $draw = q{PERFORM nextval('s')};
	my @operations = (
		[ '200,000 calls', Bench::Sql::tight(200_000) ],
		[ '2,000 calls and commits', Bench::Sql::loop(2000, 1, $draw) ],
		[
			'200 calls, GRANTs and commits',
			Bench::Sql::loop(
				200, 1, "$draw; GRANT USAGE ON SEQUENCE s TO PUBLIC")
		],
		[
			'200 INSERTs whose CHECK draws',
			'INSERT INTO t DEFAULT VALUES;' x 200
		]);
	my (@sessions, @figures);

	for my $database (@databases)
	{
		push @sessions, $database->{variant}->session;
		$sessions[-1]->query(Bench::Sql::touch_many($database->{count}));
	}
	for my $operation (@operations)
	{
		my ($title, $sql) = @{$operation};
		my @timers;

		for my $session (@sessions)
		{
			$session->query($sql);
			push @timers, sub { $session->seconds($sql) };
		}
		push @figures,
		  _figure(
			$lab, "$title, after using N = $size sequences", \@timers,
			rounds => $lab->size(9, 3),
			within => $CONSTANT);
	}
	return @figures;
}

sub _drop_extension
{
	my ($lab) = @_;
	my ($size, @databases) = _many_sequences($lab);
	my $restore = q{
		CREATE EXTENSION seqlocal;
		SELECT count(*) FROM seqlocal.set_schema_access_method(
			current_schema()::text::regnamespace, 'seqlocal');
		VACUUM pg_seclabel};

	return _figure(
		$lab,
		"DROP EXTENSION, N = $size sequences",
		[
			map {
				_timer(
					$_->{variant},
					'DROP EXTENSION seqlocal',
					after => $restore)
			} @databases
		]);
}

# Times a function of a schema in which each sequence feeds a table's primary
# key, and is behind it.  $method is the function's second argument, if any.
sub _schema_wide
{
	my ($lab, $function, $method) = @_;
	my $size = $lab->size(1000, 30);
	my $fill = sub {
		my ($count) = @_;
		my $variant = $lab->isolated_variant('seqlocal', q{});

		$variant->query(
			Bench::Sql::loop(
				$count, 100,
				q{EXECUTE format('CREATE TABLE %I (id bigserial PRIMARY KEY);
								  INSERT INTO %1$I VALUES (100)', 't' || i)}));
		$variant->query(
				'ANALYZE pg_class, pg_attribute, pg_attrdef, pg_depend,'
			  . 'pg_index, pg_constraint, pg_sequence, pg_seclabel, pg_type');
		return { variant => $variant, count => $count };
	};
	my $argument = $method ? ", '$method'" : q{};
	my $rewind = q{SELECT count(setval(seqrelid, 1)) FROM pg_sequence};
	my @timers;

	for my $database (
		@{ $lab->keep(tables => sub { [ _at_both($size, $fill) ] }) })
	{
		# A function that passed over some sequences would look quick.
		my $call = qq{DO \$\$ BEGIN ASSERT $database->{count} = (
			SELECT count(DISTINCT sequence) FROM seqlocal.$function(
				current_schema()::text::regnamespace$argument)),
			'$function did not report every sequence'; END \$\$};

		push @timers,
		  _timer(
			$database->{variant}, $call,
			before => 'BEGIN',
			after => "ROLLBACK; $rewind");
	}
	return _figure(
		$lab,
		$function . ($method ? " to $method" : q{}) . ", N = $size sequences",
		\@timers,
		rounds => 2);
}

# A command on every partition of a table that has no sequence, beside a server
# without the library.  Each sample has a new backend, whose peak memory counts.
sub _alter_partitions
{
	my ($lab, $partitions) = @_;
	my (%runners, %megabytes);

	for my $variant ($lab->variants(qw(stock builtin)))
	{
		my $name = $variant->{name};

		$variant->prepare(
			'CREATE TABLE r (id int PRIMARY KEY);
			 CREATE TABLE t (part int, r int REFERENCES r) PARTITION BY LIST (part)');
		$variant->query(
			Bench::Sql::loop(
				$partitions, 100,
				q{EXECUTE format('CREATE TABLE %I PARTITION OF t FOR VALUES IN (%s)',
								 't' || i, i)}));
		$runners{$name} = sub {
			my $session = $variant->session;
			my $seconds = $session->seconds('BEGIN; ALTER TABLE t ALTER r SET NOT NULL');

			push @{ $megabytes{$name} }, $session->query(
				q{SELECT substring(pg_read_file('/proc/self/status')
								   FROM 'VmHWM:\s*(\d+)')::int / 1024.0; ROLLBACK});
			return 1000 * $seconds;
		};
	}

	my %figure = (
		table => 'ALTER TABLE without a sequence',
		title => "SET NOT NULL on a foreign key, $partitions partitions",
		compare => 'change',
		targets => [ { of => 'builtin', versus => 'stock', within => 1.1 } ]);

	return Bench::Figure->new(
		%figure,
		unit => 'ms',
		samples => $lab->interleave($lab->size(15, 3), %runners)),
	  Bench::Figure->new(%figure, unit => 'MB at peak', samples => \%megabytes);
}

sub rows
{
	return (
		'grow-query' => \&_query_string,
		'grow-partitions' => \&_partitions,
		'grow-alter' => sub {
			my ($lab) = @_;

			return _at_both($lab->size(300, 20), sub { _alter_partitions($lab, @_) });
		},
		'grow-used' => \&_used,
		'grow-drop' => \&_drop_extension,
		'grow-switch' => sub {
			my ($lab) = @_;

			return
			  map { _schema_wide($lab, 'set_schema_access_method', $_) }
			  qw(ordered snowflake);
		},
		'grow-catch-up' => sub { _schema_wide(@_, 'catch_up') },
		'grow-health' => sub { _schema_wide(@_, 'health') });
}

1;
