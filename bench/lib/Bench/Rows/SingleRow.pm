package Bench::Rows::SingleRow;

# The throughput of single-row INSERTs.  The differences here are smaller than
# a machine's drift over a few seconds, so the rounds are many and short, and
# each ratio comes with a confidence interval.

use strict;
use warnings;

use List::Util  qw(max sum);
use POSIX       qw(ceil);
use Time::HiRes qw(sleep);

use Bench::Figure;
use Bench::System qw(capture now);
use Bench::Variant;

my $POLLS_A_SECOND = 100;

# Returns the rate of about $total INSERTs, shared among the clients.
sub _insert
{
	my ($variant, $clients, $total, %extras) = @_;

	return $variant->pgbench(\%extras, Bench::Variant::script('insert'),
		"--client=$clients", "--jobs=$clients",
		'--transactions=' . ceil($total / $clients));
}

# A server is a little faster or slower for as long as it runs, by where its
# code and data happen to lie in memory.  More rounds would not average that
# out, so each batch of rounds has newly started, and then warmed, servers.
sub _in_batches
{
	my ($lab, $batches, $rounds, %runners) = @_;
	my %samples;

	for (1 .. $batches)
	{
		$lab->restart_servers;
		$_->() for values %runners;

		my $batch = $lab->interleave($rounds, %runners);
		push @{ $samples{$_} }, @{ $batch->{$_} } for keys %{$batch};
	}
	return \%samples;
}

# Runs $code with this process, and all that it starts, on a single core.
sub _on_one_core
{
	my ($code) = @_;
	my @taskset = qw(taskset --pid --cpu-list);
	my ($cores, $first) = capture(@taskset, $$) =~ /: ((\d+)\S*)$/;

	capture(@taskset, $first, $$);

	my $result = eval { $code->() };
	my $error = $@;

	capture(@taskset, $cores, $$);
	return $result // die $error;
}

sub _throughput
{
	my ($lab, $clients) = @_;
	my $total = $lab->size(1000, 100) * $clients;
	my %runners;

	for my $variant (
		$lab->variants(qw(stock control builtin), @Bench::Variant::METHODS))
	{
		$variant->prepare('CREATE UNLOGGED TABLE t (id bigserial)');
		$runners{ $variant->{name} } =
		  sub { _insert($variant, $clients, $total) };
	}

	my $rounds = $lab->size(scalar keys %runners, 1);
	my $batches = $lab->size($clients == 1 ? 20 : 14, 4);
	my $measure = sub { _in_batches($lab, $batches, $rounds, %runners) };

	# A lone client's rate depends most on whether the scheduler happens to put
	# it on its backend's core.
	return Bench::Figure->new(
		table => 'Single-row INSERT',
		title => $clients == 1 ? 'one client' : "$clients clients",
		chart => $clients == 1 && [ 9, 'Single-row INSERT' ],
		unit => 'tps',
		rate => 1,
		compare => 'change',
		batch => $rounds,
		targets => [ { of => 'control', versus => 'stock', equal => 1 } ],
		samples => $clients == 1 ? _on_one_core($measure) : $measure->());
}

# Returns the rate of the writers, and that of the calls of $poll beside them.
# Writers that waited for the disk would hide what the reader costs them.
sub _beside
{
	my ($poll, @writers) = @_;
	my $start = now();
	my $polls = 0;
	my $rate = _insert(
		@writers,
		settings => { synchronous_commit => 'off' },
		meanwhile => sub {
			$poll->();
			sleep max(0, $start + ++$polls / $POLLS_A_SECOND - now());
		});

	return $rate, $polls / (now() - $start);
}

sub _polled
{
	my ($lab, $variant) = @_;
	my $clients = $lab->clients;
	my ($alone, $polled) = ('no reader', 'reader');
	my @poll_rates;

	$variant->prepare('CREATE TABLE t (id bigserial PRIMARY KEY)');

	my $total = $lab->size(2000, 200) * $clients;
	my $reader = $variant->session;
	my $poll =
	  sub { $reader->query(q{CALL seqlocal.high_water_mark('t_id_seq')}) };

	$poll->();

	my $samples = $lab->interleave(
		$lab->size($variant->{name} eq 'ordered' ? 60 : 18, 8),
		$alone => sub {
			(_beside(sub { }, $variant, $clients, $total))[0];
		},
		$polled => sub {
			my ($rate, $poll_rate) =
			  _beside($poll, $variant, $clients, $total);

			push @poll_rates, $poll_rate;
			return $rate;
		});
	my %figure = (
		table => 'Writers beside a reader of the high-water mark',
		title => "$clients clients, "
		  . Bench::Figure::label($variant->{name}),
		columns => [ $alone, $polled ],
		rate => 1);

	return Bench::Figure->new(
		%figure,
		unit => 'tps',
		compare => 'change',
		batch => $lab->size(3, 2),
		samples => $samples,
		targets => [
			$variant->{name} eq 'ordered'
			? { of => $polled, versus => $alone, faster => 0.95 }
			: ()
		]),
	  Bench::Figure->new(
		%figure,
		unit => 'polls a second',
		samples => { $polled => [ sum(@poll_rates) / @poll_rates ] },
		targets => [ { of => $polled, least => 0.9 * $POLLS_A_SECOND } ]);
}

sub rows
{
	return (
		'insert' => sub { _throughput(@_, 1) },
		'insert-clients' => sub { _throughput(@_, $_[0]->clients) });
}

sub polling_rows
{
	return (
		'mark' => sub {
			my ($lab) = @_;

			return
			  map { _polled($lab, $_) }
			  $lab->variants('builtin', @Bench::Variant::METHODS);
		});
}

1;
