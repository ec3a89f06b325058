package Bench::Lab;

# What a row measures with: servers, variants and sizes.
#
# One kind of servers runs at a time:
#   timed       one without the library and one with it
#   unsynced    the same, without fsync, whose noise would hide small gains
#   controlled  likewise, and a second one without the library
#   counted     one without and one with it, under callgrind
#   crowded     one without and one with it, for very many objects
# A user's server stands in for all those of a kind.

use strict;
use warnings;

use File::Spec ();
use List::Util qw(max);

use Bench::Callgrind;
use Bench::Cluster;
use Bench::Scratch;
use Bench::System qw(capture read_file);
use Bench::Variant;

my %STOCK_SERVERS = (
	timed => ['stock'],
	unsynced => ['stock'],
	controlled => [qw(stock control)],
	counted => ['stock'],
	crowded => ['stock']);
my %SETTINGS = (
	timed => { shared_buffers => '512MB' },
	unsynced =>
	  { shared_buffers => '512MB', wal_init_zero => 'off', fsync => 'off' },
	controlled => { fsync => 'off' },
	counted => { fsync => 'off' },
	crowded => {
		fsync => 'off',
		shared_buffers => '512MB',
		max_locks_per_transaction => 1024
	});

sub new
{
	my ($class, %options) = @_;

	$options{cores} ||= capture('nproc') =~ s/\n//r;
	die "CORES must be a positive whole number\n"
	  if $options{cores} !~ /\A[1-9]\d*\z/;
	return bless { %options, kind => q{}, servers => {}, kept => {} }, $class;
}

# As many clients as cores, though at least two, and four times as many.
sub clients
{
	my ($self, $crowd) = @_;

	return max(2, $self->{cores}) * ($crowd ? 4 : 1);
}

sub size
{
	my ($self, $full, $quick) = @_;

	return $self->{quick} ? $quick : $full;
}

# Some disks take minutes to delete a hundred thousand files, so a crowded
# cluster lives in memory if there is room.
sub _place
{
	my ($self) = @_;
	my ($memory, $gigabytes) = ('/dev/shm', 4);

	return $memory
	  if $self->{kind} eq 'crowded'
	  && -w $memory
	  && capture(qw(df --block-size=1G --output=avail), $memory) =~ /(\d+)$/
	  && $1 >= $gigabytes;
	return File::Spec->tmpdir;
}

sub _add_cluster
{
	my ($self, $role, %settings) = @_;

	$self->{servers}{$role} =
	  Bench::Cluster->new($self->_place, %{ $SETTINGS{ $self->{kind} } },
		%settings, max_connections => 100 + $self->clients('crowd'));
	$self->{servers}{$role}->start;
	return;
}

sub use_servers
{
	my ($self, $kind) = @_;

	return if $kind eq $self->{kind};
	$self->release;
	$self->{kind} = $kind;

	if ($self->{conninfo})
	{
		$self->{servers}{loaded} = Bench::Scratch->new($self->{conninfo});
	}
	else
	{
		$self->_add_cluster($_) for @{ $STOCK_SERVERS{$kind} };
		$self->_add_cluster('loaded', shared_preload_libraries => 'seqlocal');
	}
	$self->{servers}{loaded}->install_extension;

	if ($kind eq 'counted')
	{
		Bench::Callgrind::attach($_) for values %{ $self->{servers} };
	}
	return;
}

sub release
{
	my ($self) = @_;

	$_->remove for values %{ $self->{servers} };
	@{$self}{qw(kind servers kept)} = (q{}, {}, {});
	return;
}

sub restart_servers
{
	my ($self) = @_;

	return if $self->{conninfo};
	$_->restart for values %{ $self->{servers} };
	return;
}

# Returns what $build made for this name on the present servers.
sub keep
{
	my ($self, $name, $build) = @_;

	return $self->{kept}{$name} //= $build->();
}

# Returns a method's variant in a new database, which goes with its cluster.
# That is much quicker than dropping very many objects.  Sequences that are
# created there later get the method too.
sub isolated_variant
{
	my ($self, $method, $ddl) = @_;
	my $database = Bench::Scratch->new($self->{servers}{loaded}{conninfo});
	my $variant = Bench::Variant->new($method, $database);

	$database->install_extension;
	$database->set_default('seqlocal.default_access_method', $method);
	$variant->prepare($ddl);
	return $variant;
}

# Returns those of the named variants that these servers can provide.
sub variants
{
	my ($self, @names) = @_;
	my ($stock, $control, $loaded) =
	  @{ $self->{servers} }{qw(stock control loaded)};
	my %server = (
		stock => $stock // $loaded,
		control => $control // $loaded,
		builtin => $stock && $loaded,
		cache1000 => $stock // $loaded,
		map({ $_ => $loaded } @Bench::Variant::METHODS),
		floor => $loaded->{has_floor} && $loaded);

	return map { Bench::Variant->new($_, $server{$_}) }
	  grep { $server{$_} } @names;
}

# Takes one sample from each contestant in every round, starting each round
# with the next contestant, so that drift and position favour none.  Takes a
# hash of functions, and returns a hash of lists of their results.
sub interleave
{
	my ($self, $rounds, %contestants) = @_;
	my @order = sort keys %contestants;
	my %samples;

	for (1 .. $rounds)
	{
		for my $name (@order)
		{
			push @{ $samples{$name} }, $contestants{$name}->();
		}
		push @order, shift @order;
	}
	$self->progress;
	return \%samples;
}

sub progress
{
	print {*STDERR} q{.};
	return;
}

sub _hardware
{
	my ($processor) = read_file('/proc/cpuinfo') =~ /^model name\s*: (.*)/m;
	my ($memory) = read_file('/proc/meminfo') =~ /^MemTotal:\s*(\d+)/m;

	return sprintf '%s, %d cores, %.0f GB of memory',
	  $processor // capture(qw(uname -m)) =~ s/\n//r, capture('nproc'),
	  $memory / 2**20;
}

# The server and the hardware, as a list of sentences.
sub describe
{
	my ($self) = @_;
	my $server = $self->{servers}{loaded};
	my @lines = (
		'Server: PostgreSQL ' . $server->query('SHOW server_version'),
		($self->{conninfo} ? 'Client hardware: ' : 'Hardware: ') . _hardware()
	);

	push @lines, 'CACHE 1 is a builtin sequence with the library loaded'
	  if $self->{conninfo};
	push @lines, 'Left out: the floor, as the server cannot load bench/floor'
	  unless $server->{has_floor};
	return \@lines;
}

1;
