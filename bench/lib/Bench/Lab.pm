package Bench::Lab;

# What a row measures with: servers, variants and sizes.  Each row has new
# servers, which start when it first asks for one of their variants.

use strict;
use warnings;

use File::Spec ();
use Path::Tiny qw(path);

use Bench::Cluster;
use Bench::Server;
use Bench::System qw(capture);
use Bench::Variant;

# Takes the row's description; see Bench::Rows.
sub new
{
	my ($class, $row, $results) = @_;

	return bless { row => $row, results => $results, servers => {} }, $class;
}

sub size
{
	my ($self, $full, $quick) = @_;

	return $ENV{QUICK} ? $quick : $full;
}

# "stock" and "control" lack the library.
# Some disks take minutes to delete very many files, so a row can ask for memory.
sub _start
{
	my ($self, $role) = @_;
	my $row = $self->{row};

	return Bench::Server->scratch($ENV{CONNINFO}) if $ENV{CONNINFO};
	return Bench::Cluster->new(
		$row->{in_memory} && -w '/dev/shm' ? '/dev/shm' : File::Spec->tmpdir,
		%{ $row->{settings} // {} },
		$role =~ /stock|control/
		? ()
		: (shared_preload_libraries => join(q{,}, 'seqlocal', $row->{preload} // ()), 'seqlocal.node_id' => 1));
}

sub server
{
	my ($self, $role) = @_;

	return $self->{servers}{$role} if $self->{servers}{$role};

	my $server = $self->{servers}{$role} = $self->_start($role);

	$server->install_extension if $role =~ /^loaded/;
	$self->{version} = $server->query('SHOW server_version');
	return $server;
}

sub _role_of
{
	my ($self, $name) = @_;

	return
		$name =~ /^(?:stock|cache1000|serial|counter)$/ ? 'stock'
	  : $name =~ /^(control|absent)/ ? $1
	  : $self->{row}{apart} ? "loaded $name"
	  : 'loaded';
}

# Those of the named variants that can be had, with the objects that $ddl makes
sub variants
{
	my ($self, $ddl, @names) = @_;

	@names = grep { !/floor/ } @names if $ENV{CONNINFO};
	return map { Bench::Variant->new($_, $self->server($self->_role_of($_)))->prepare($ddl) } @names;
}

# The arguments, if any, are a program to run the servers under.
sub restart_servers
{
	my ($self, @wrapper) = @_;

	return if $ENV{CONNINFO};
	$_->restart(@wrapper) for values %{ $self->{servers} };
	return;
}

sub release
{
	my ($self) = @_;

	$_->remove for values %{ $self->{servers} };
	return;
}

# Takes one sample from each contestant in every round, starting each round
# with the next contestant, so that drift and position favour none.  Takes a
# hash of functions, and returns a hash of lists of their results.
sub interleave
{
	my ($self, $rounds, %contestants) = @_;
	my @order = sort keys %contestants;
	my %samples;

	for (1 .. $self->size($rounds, 1))
	{
		push @{ $samples{$_} }, $contestants{$_}->() for @order;
		push @order, shift @order;
	}
	return \%samples;
}

# The server and the hardware
sub describe
{
	my ($self) = @_;
	my ($processor) = path('/proc/cpuinfo')->slurp =~ /^model name\s*: (.*)/m;

	return sprintf 'PostgreSQL %s, %s %s, %d cores', $self->{version},
	  $ENV{CONNINFO} ? 'with a client on' : 'on', $processor // 'an unknown processor', capture('nproc');
}

1;
