package Bench::Rows::Following;

# What seqlocal.follow_explicit_ids costs, on builtin sequences.

use strict;
use warnings;

use Bench::Callgrind;
use Bench::Figure;
use Bench::Session;
use Bench::System qw(wait_until);
use Bench::Turns;

my $SETTING = 'seqlocal.follow_explicit_ids';
my @COLUMNS = qw(off on);
my %TABLES = (
	serial => 'CREATE TABLE t (id bigserial PRIMARY KEY, n int)',
	identity => 'CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int)',
	unindexed => 'CREATE TABLE t (id bigserial, n int)');

sub _variants
{
	my ($lab, $table) = @_;
	my @variants = $lab->variants($TABLES{$table}, @COLUMNS);

	$_->{settings} = ["$SETTING=$_->{name}"] for @variants;
	return @variants;
}

sub _figure
{
	my ($title, $unit, $target, %fields) = @_;

	return Bench::Figure->new(
		table => 'Following explicit ids',
		title => $title,
		unit => $unit,
		compare => 'change',
		columns => \@COLUMNS,
		targets => [ [ ['on'], within => $target, 'off' ] ],
		%fields);
}

# A figure would mean nothing if the setting had no effect.
sub _check_followed
{
	my ($database, $name) = @_;
	my $followed = $database->query('SELECT (last_value = max(id))::int FROM t, t_id_seq GROUP BY last_value');

	die "with the setting $name, the sequence is not where it should be\n" if $followed != ($name eq 'on');
	return;
}

sub _defaults
{
	my ($lab) = @_;
	my @figures;

	for my $table (qw(serial identity))
	{
		my @variants = _variants($lab, $table);

		Bench::Callgrind::attach($lab);
		push @figures, map {
			_figure("a default, $table, $_", 'instructions', 1.002,
				unpublished => $table ne 'serial',
				samples => Bench::Callgrind::count($lab, "follow-$table-$_", 'INSERT INTO t (n) VALUES (1);', $_, 128, @variants))
		} qw(simple prepared);
	}
	return @figures;
}

sub _explicit
{
	my ($lab) = @_;
	my @variants = _variants($lab, 'serial');
	my @figures = map {
		_figure("an explicit id, $_", 'microseconds', 1.1,
			Bench::Turns::take($lab, 'INSERT INTO t VALUES ($1, 1)', [ $_, 50, 60 ], @variants))
	} qw(simple prepared);

	_check_followed($_, $_->{name}) for @variants;
	return @figures;
}

sub _copy
{
	my ($lab, $table, $title) = @_;
	my $input = join q{}, map { "$_\t1\n" } 1 .. $lab->size(200_000, 1000);
	my %runners;

	for my $variant (_variants($lab, $table))
	{
		my $session = $variant->session;

		$runners{ $variant->{name} } = sub {
			$variant->query('TRUNCATE t RESTART IDENTITY');

			my $seconds = $session->seconds('COPY t FROM STDIN', $input);

			_check_followed($variant, $variant->{name});
			return 1000 * $seconds;
		};
	}
	return _figure($title, 'ms', 1.03, samples => $lab->interleave(42, %runners), $lab->size(1, 0) ? (batch => 6) : ());
}

# Each column has a database on the subscriber.  Its subscription gets a backlog,
# between two rows that the subscriber stamps with its time.
sub _subscribers
{
	my ($lab) = @_;
	my ($publisher, $subscriber) = map { $lab->server($_) } qw(stock loaded);
	my %sessions;

	$publisher->query($TABLES{serial}, 'CREATE TABLE marks (n int)', 'CREATE PUBLICATION p FOR ALL TABLES');
	for my $name (@COLUMNS)
	{
		$subscriber->query("CREATE DATABASE is_$name", "ALTER DATABASE is_$name SET $SETTING = $name");
		$sessions{$name} = Bench::Session->new($subscriber->conninfo_with(dbname => "is_$name"));
		$sessions{$name}->query(
			'CREATE EXTENSION seqlocal', $TABLES{serial},
			'CREATE TABLE marks (n int, at timestamptz DEFAULT clock_timestamp())',
			"CREATE SUBSCRIPTION is_$name CONNECTION \$\$$publisher->{conninfo}\$\$ PUBLICATION p
			 WITH (enabled = false, copy_data = false)");
	}
	return $publisher, %sessions;
}

sub _apply
{
	my ($lab) = @_;
	my ($publisher, %sessions) = _subscribers($lab);
	my @figures;

	for my $rows (1, 100)
	{
		my $transactions = $lab->size($rows == 1 ? 10_000 : 500, 50);
		my $turns = 0;
		my %runners;

		for my $name (@COLUMNS)
		{
			my $session = $sessions{$name};

			$runners{$name} = sub {
				$publisher->query(
					'TRUNCATE t, marks RESTART IDENTITY', 'INSERT INTO marks VALUES (1)',
					"DO \$\$ BEGIN FOR i IN 1 .. $transactions LOOP
					     INSERT INTO t (n) SELECT generate_series(1, $rows); COMMIT; END LOOP; END \$\$",
					'INSERT INTO marks VALUES (2)') if $turns++ % @COLUMNS == 0;
				$session->query('DELETE FROM marks', "ALTER SUBSCRIPTION is_$name ENABLE");
				wait_until('the subscriber has caught up', sub { $session->query('SELECT count(*) FROM marks') == 2 });
				$session->query("ALTER SUBSCRIPTION is_$name DISABLE");
				wait_until('the worker has gone',
					sub { $publisher->query('SELECT count(*) FROM pg_replication_slots WHERE active') == 0 });
				_check_followed($session, $name);
				return $session->query('SELECT 1000 * extract(epoch FROM max(at) - min(at)) FROM marks');
			};
		}
		push @figures, _figure("apply, $transactions transactions of $rows", 'ms', 1.03,
			samples => $lab->interleave(42, %runners), $lab->size(1, 0) ? (batch => 6) : ());
	}
	return @figures;
}

sub rows
{
	return (
		{ name => 'follow-default', measure => \&_defaults, private => 1 },
		{ name => 'follow-explicit', measure => \&_explicit },
		{
			name => 'follow-copy',
			measure => sub {
				return _copy($_[0], serial => 'COPY with a primary key'), _copy($_[0], unindexed => 'COPY without an index');
			}
		},
		{
			name => 'follow-apply',
			measure => \&_apply,
			private => 1,
			settings => { wal_level => 'logical', wal_retrieve_retry_interval => '10ms' }
		});
}

1;
