package Bench::Server;

# A database to measure in.  Bench::Cluster and Bench::Scratch provide one, by
# setting "conninfo", and remove it.

use strict;
use warnings;

use Bench::Session;
use Bench::System qw(wait_until);
use Bench::Variant;

sub session
{
	my ($self) = @_;

	return Bench::Session->new($self->{conninfo});
}

# Runs set-up and inspection in a connection that is never measured.
sub query
{
	my ($self, $sql) = @_;

	$self->{control} //= $self->session;
	return $self->{control}->query($sql);
}

# Gives a setting to this database's connections.
sub set_default
{
	my ($self, $name, $value) = @_;

	$self->query(
		qq{SELECT format('ALTER DATABASE %I SET $name = %L',
						 current_database(), '$value') \\gexec});
	delete $self->{control};
	return;
}

sub install_extension
{
	my ($self) = @_;

	$self->query('CREATE EXTENSION seqlocal');
	$self->{has_extension} = 1;

	my $problem = $self->session->query(
		q{SELECT concat_ws(' ', reason, cure) FROM seqlocal.status()
		  WHERE feature = 'preloaded' AND NOT available});
	die "the server must preload seqlocal: $problem\n" if $problem;

	$self->set_default('seqlocal.node_id', 1);

	my $probe = Bench::Variant::floor_function('public.probe');
	$self->query(
		"DO \$\$ BEGIN $probe; EXCEPTION WHEN undefined_file THEN NULL; END \$\$"
	);
	$self->{has_floor} =
	  $self->query(q{SELECT to_regproc('public.probe')}) ne q{};
	return;
}

# A backend gives values back as it exits, which is after its client has gone.
sub wait_for_exits
{
	my ($self) = @_;
	my $others = q{
		SELECT count(*) FROM pg_stat_activity
		WHERE datname = current_database() AND pid <> pg_backend_pid()
		  AND backend_type = 'client backend'};

	wait_until('the backends exit', sub { !$self->query($others) });
	return;
}

1;
