package Bench::Cluster;

# A throwaway cluster that listens only on a private socket.
#
# PostgreSQL::Test::Cluster does not serve here.  It starts the server through
# pg_ctl, with no way to name a program such as callgrind to run it under.  It
# ends the whole process when initdb fails, where only one row should fail.
# Merely loading it sends our output to a log file, and deletes PGUSER,
# PGPASSWORD and PGPASSFILE, which a run with CONNINFO may need.

use strict;
use warnings;

use parent 'Bench::Server';

use Path::Tiny qw(path tempdir);
use POSIX      qw(WNOHANG _exit);

use Bench::System qw(capture wait_until);

# Background work, and the disk's moods, would land on whichever variant happens
# to be running.
my %QUIET = (
	autovacuum => 'off',
	checkpoint_timeout => '1h',
	max_wal_size => '8GB',
	shared_buffers => '256MB',
	fsync => 'off');

# Starts a cluster under the directory $parent.
sub new
{
	my ($class, $parent, %settings) = @_;
	my $directory = tempdir(DIR => $parent);

	capture('initdb', "--pgdata=$directory/data",
		qw(--no-sync --username=postgres --auth=trust --encoding=UTF8 --locale=C)
	);
	my $self = bless {
		directory => $directory,
		conninfo =>
		  "host='$directory' port=5432 user=postgres dbname=postgres",
		settings => {
			%QUIET, %settings,
			listen_addresses => q{},
			port => 5432,
			unix_socket_directories => $directory
		}
	}, $class;

	$self->start;
	return $self;
}

# The arguments, if any, are a program to run the server under.
sub start
{
	my ($self, @wrapper) = @_;
	my $settings = $self->{settings};
	my $log = "$self->{directory}/log";

	$self->{pid} = fork // die "could not fork: $!\n";
	if ($self->{pid} == 0)
	{
		open STDOUT, '>>', $log or _exit(1);
		open STDERR, '>&', \*STDOUT or _exit(1);
		exec @wrapper, 'postgres', '-D', "$self->{directory}/data",
		  map { "--$_=$settings->{$_}" } sort keys %{$settings}
		  or _exit(1);
	}

	wait_until(
		'the server starts',
		sub {
			if (waitpid $self->{pid}, WNOHANG)
			{
				delete $self->{pid};
				die "the server did not start:\n" . path($log)->slurp;
			}
			return $self->_is_ready;
		});
	return;
}

sub _is_ready
{
	my ($self) = @_;
	my $file = path("$self->{directory}/data/postmaster.pid");

	return $file->exists && $file->slurp =~ /^ready/m;
}

sub _stop
{
	my ($self, $signal) = @_;

	delete $self->{control};
	my $pid = delete $self->{pid} or return;
	kill $signal, $pid;
	waitpid $pid, 0;
	return;
}

sub restart
{
	my ($self, @wrapper) = @_;

	$self->_stop('INT');
	$self->start(@wrapper);
	return;
}

sub remove
{
	my ($self) = @_;

	$self->_stop('QUIT');
	$self->{directory}->remove_tree;
	return;
}

1;
