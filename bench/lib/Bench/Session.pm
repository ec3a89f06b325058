package Bench::Session;

# One connection, held open through psql.

use strict;
use warnings;

use IPC::Open2 qw(open2);

use Bench::System qw(now);

my $DONE = 'end of output';

sub new
{
	my ($class, $conninfo) = @_;
	my $self = bless {}, $class;

	$self->{pid} =
	  open2($self->{out}, $self->{in},
		qw(psql --no-psqlrc --quiet --no-align --tuples-only),
		'--set=ON_ERROR_STOP=1', "--dbname=$conninfo");
	$self->query('SET client_min_messages = warning');
	return $self;
}

# Runs statements or one psql command, and returns the output.
sub query
{
	my ($self, $sql) = @_;

	$self->start($sql);
	return $self->finish;
}

sub start
{
	my ($self, $sql) = @_;

	$self->{sql} = $sql;
	print { $self->{in} } "$sql\n;\n\\echo $DONE\n";
	return;
}

sub finish
{
	my ($self) = @_;
	my $output = q{};

	while (defined(my $line = readline $self->{out}))
	{
		return $output =~ s/\n\z//r if $line eq "$DONE\n";
		$output .= $line;
	}
	die "psql failed on: $self->{sql}\n";
}

sub seconds
{
	my ($self, $sql) = @_;
	my $start = now();

	$self->query($sql);
	return now() - $start;
}

# Other children may hold the pipe open, so closing it would not end psql.
sub DESTROY
{
	my ($self) = @_;

	return unless $self->{pid};
	local $? = 0;
	kill 'TERM', $self->{pid};
	waitpid $self->{pid}, 0;
	return;
}

1;
