package Bench::Rows::WidenConcurrently;

# widen_concurrently under writes, beside the blocking widen and pg_repack.

use strict;
use warnings;

use IPC::Run ();
use List::Util qw(max);
use Path::Tiny qw(tempdir);
use Time::HiRes qw(sleep);

use Bench::Figure;
use Bench::Session;
use Bench::System qw(capture now wait_until);

my @TOOLS = qw(widen widen_concurrently pg_repack);
my $ROWS_PER_GB = 9_200_000;
my $CALL = q{CALL seqlocal.widen_concurrently('orders_id_seq')};

sub _script
{
	my ($rows) = @_;

	return <<"SQL";
\\set id random(1, $rows)
BEGIN;
INSERT INTO orders (account, total, note) VALUES (:id, 0, 'new');
UPDATE orders SET total = total + 1 WHERE id = :id;
COMMIT;
SQL
}

# Makes a database to copy for each sample.
sub _template
{
	my ($server, $name, $rows) = @_;

	$server->query("CREATE DATABASE $name");
	Bench::Session->new($server->conninfo_with(dbname => $name))->query(
		'CREATE EXTENSION seqlocal', 'CREATE EXTENSION pg_repack',
		'CREATE TABLE orders (id serial, account int, total bigint, note text)',
		"INSERT INTO orders SELECT i, i % 1000, i, repeat('x', 68) FROM generate_series(1, $rows) i",
		"SELECT setval('orders_id_seq', $rows)", 'ALTER TABLE orders ADD PRIMARY KEY (id)',
		'GRANT ALL ON orders, orders_id_seq TO writer', 'VACUUM (FREEZE, ANALYZE) orders');
	return;
}

sub _copy
{
	my ($server, $template, $name) = @_;

	$server->query("DROP DATABASE IF EXISTS $name WITH (FORCE)",
		"CREATE DATABASE $name TEMPLATE $template STRATEGY file_copy");
	capture('sync');
	return $server->conninfo_with(dbname => $name);
}

# Runs code while four clients write.  Returns the longest transaction, in ms.
sub _beside_writers
{
	my ($server, $conninfo, $rows, $code) = @_;
	my $directory = tempdir();
	my $WRITERS = q{FROM pg_stat_activity WHERE usename = 'writer'};

	$directory->child('script')->spew(_script($rows));
	my $pgbench = IPC::Run::start(
		[
			qw(pgbench --no-vacuum --random-seed=1 --client=4 --rate=1000 --latency-limit=1000 --time=3600 --log),
			"--log-prefix=$directory/log", "--file=$directory/script", "$conninfo user=writer"
		],
		\undef, '>&', \my $output);

	sleep 1;
	$code->();
	sleep 0.5;
	$pgbench->pump_nb;
	die "a writer has failed:\n$output" if $output =~ /error/;
	$server->query("SELECT pg_terminate_backend(pid) $WRITERS");
	$pgbench->finish;

	# The last field is how late a transaction has started, which is no wait of its own.
	return max(map { /^\d+ \d+ (\d+) .* (\d+)$/ ? $1 - $2 : () } map { $_->lines } $directory->children(qr/^log/)) / 1000;
}

sub _sample
{
	my ($server, $tool, $template, $rows) = @_;
	my $conninfo = _copy($server, $template, 'sample');
	my $sql = $tool eq 'widen' ? q{SELECT count(*) FROM seqlocal.widen('orders_id_seq')} : $CALL;
	my %sample;

	$server->query('SELECT pg_stat_statements_reset()');
	$sample{stall} = _beside_writers(
		$server, $conninfo, $rows,
		sub {
			my $start = now();

			if ($tool eq 'pg_repack')
			{
				capture(qw(pg_repack --no-order --table=orders --dbname=sample --port=5432 --username=postgres),
					"--host=$server->{directory}");
			}
			else
			{
				$sample{memory} = (Bench::Session->new($conninfo)->with_peak_memory(sub { shift->seconds($sql) }))[1] / 2**20;
			}
			$sample{time} = now() - $start;
		});
	$sample{wal} = $server->query(q{SELECT sum(wal_bytes) / 2^20 FROM pg_stat_statements WHERE userid <> 'writer'::regrole});
	return \%sample;
}

# Takes the samples of one size, by tool.
sub _figures
{
	my ($title, $samples, $published) = @_;
	my $figure = sub {
		my ($what, $unit, $key, @targets) = @_;
		my %values = map { $_ => [ map { $_->{$key} // () } @{ $samples->{$_} } ] } @TOOLS;

		return Bench::Figure->new(
			table => 'Widening under writes',
			title => "$what, $title",
			unit => $unit,
			compare => $key =~ /time|wal/ ? 'ratio' : undef,
			unpublished => !$published || $key eq 'memory',
			columns => \@TOOLS,
			samples => { map { $_ => $values{$_} } grep { @{ $values{$_} } } @TOOLS },
			targets => [ map { [ ['widen_concurrently'], within => @{$_} ] } @targets ]);
	};

	return $figure->('Longest stall', 'ms', 'stall'),
	  $figure->('Time', 's', 'time', [ 1.3, 'widen' ], [ 1, 'pg_repack' ]),
	  $figure->('WAL', 'MB', 'wal', [ 1.1, 'widen' ]),
	  $figure->('Memory', 'MB', 'memory');
}

# Of several sizes, only the last is published.
sub _under_writes
{
	my ($lab, $remark, $rounds, @gigabytes) = @_;
	my $server = $lab->server('loaded');
	my @figures;

	$server->query('CREATE ROLE writer LOGIN', 'CREATE EXTENSION pg_stat_statements');
	for my $size (@gigabytes)
	{
		my $rows = $lab->size($size, $size / 500) * $ROWS_PER_GB;
		my %runners;

		_template($server, 'sized', $rows);
		for my $tool (@TOOLS)
		{
			$runners{$tool} = sub { _sample($server, $tool, 'sized', $rows) };
		}
		push @figures, _figures("$size GB$remark", $lab->interleave($rounds, %runners), $size == $gigabytes[-1]);
		$server->query(map { "DROP DATABASE $_ WITH (FORCE)" } qw(sample sized));
	}
	return @figures;
}

# The call has its trigger and its bits, but waits for a lock on the sequence all
# the time, without a snapshot.
sub _capture
{
	my ($lab) = @_;
	my $server = $lab->server('loaded');
	my $rows = 1_000_000;
	my $directory = tempdir();

	$server->query('CREATE ROLE writer LOGIN');
	_template($server, 'sized', $rows);
	my %conninfo = map { $_ => _copy($server, 'sized', $_) } qw(plain captured);
	my ($worker, $keeper) = map { Bench::Session->new($conninfo{captured}) } 1, 2;
	my $phase = sub { $keeper->query('SELECT phase FROM seqlocal.widen_progress') };

	$worker->query(q{SET deadlock_timeout = '1h'}, 'SET vacuum_cost_delay = 1');
	$worker->start($CALL);
	wait_until('the call copies', sub { $phase->() =~ /copying/ });
	$keeper->query('BEGIN', 'SELECT FROM orders_id_seq');
	wait_until('the call waits', sub { $phase->() eq 'switching' });

	$directory->child('script')->spew(_script($rows));
	my $runner = sub {
		my ($conninfo) = @_;

		return sub {
			(capture(qw(pgbench --no-vacuum --client=2 --protocol=prepared --time=1), "--file=$directory/script", $conninfo)
				  =~ /^tps = ([\d.]+)/m)[0];
		};
	};
	return Bench::Figure->new(
		table => 'The trigger of widen_concurrently',
		title => 'An insert and an update, prepared, 2 clients',
		unit => 'transactions a second',
		rate => 1,
		compare => 'change',
		batch => $lab->size(5, undef),
		columns => [qw(plain captured)],
		samples => $lab->interleave(40, map { $_ => $runner->($conninfo{$_}) } keys %conninfo),
		targets => [ [ ['captured'], within => 1.05, 'plain' ] ]);
}

sub rows
{
	my %common = (private => 1, preload => 'pg_stat_statements');

	return { name => 'widen-writes', measure => sub { _under_writes(shift, q{}, 3, 0.5, 5) }, %common },
	  {
		name => 'widen-fsync',
		measure => sub { _under_writes(shift, ', fsync', 5, 0.5) },
		settings => { fsync => 'on' },
		%common
	  },
	  { name => 'widen-capture', measure => \&_capture, private => 1, unpublished => 1 };
}

1;
