package Bench::Session;

# One connection.  Each statement is one message of the simple protocol, as
# from psql, and each error is fatal.

use strict;
use warnings;

use DBD::Pg qw(:async);
use DBI     ();
use IO::Select;
use Path::Tiny qw(path);

use Bench::System qw(now);

sub new
{
	my ($class, $conninfo) = @_;

	# DBI's own message would repeat the connection string, with any password.
	my $dbh = DBI->connect("dbi:Pg:$conninfo", q{}, q{}, { PrintError => 0, ShowErrorStatement => 1 })
	  or die DBI->errstr . "\n";

	$dbh->{RaiseError} = 1;
	$dbh->do('SET client_min_messages = warning');
	return bless { dbh => $dbh }, $class;
}

# Runs statements in turn, and returns the last one's first column, a line for
# each row.  A COPY FROM STDIN takes the next argument as its data.
sub query
{
	my ($self, @statements) = @_;
	my ($dbh, $output) = ($self->{dbh});

	while (defined(my $sql = shift @statements))
	{
		if ($sql =~ /^COPY .* FROM STDIN$/)
		{
			$dbh->do($sql);
			$dbh->pg_putcopydata($_) for unpack '(a8192)*', shift @statements;
			$dbh->pg_putcopyend;
			next;
		}
		$self->start($sql);
		$output = $self->finish;
	}
	return $output;
}

sub start
{
	my ($self, $sql) = @_;

	$self->{running} = $self->{dbh}->prepare($sql, { pg_direct => 1, pg_async => PG_ASYNC });
	$self->{running}->execute;
	return;
}

# Waits outside libpq, where Perl can handle a signal.
sub finish
{
	my ($self) = @_;

	IO::Select->new($self->{dbh}{pg_socket})->can_read until $self->{dbh}->pg_ready;

	my $sth = delete $self->{running};
	$sth->pg_result;
	return join "\n", map { $_->[0] } $sth->{NUM_OF_FIELDS} ? @{ $sth->fetchall_arrayref } : ();
}

sub seconds
{
	my ($self, @statements) = @_;
	my $start = now();

	$self->query(@statements);
	return now() - $start;
}

# Gives the session to some code.  Returns its result, and the most that the backend's
# own memory has grown, in bytes.
sub with_peak_memory
{
	my ($self, $code) = @_;
	my $status = path('/proc/' . $self->query('SELECT pg_backend_pid()') . '/status');
	my $private = sub { 1024 * ($status->slurp =~ /^RssAnon:\s*(\d+)/m)[0] };
	my $before = $private->();
	my $sampler = open my $peaks, q{-|}, 'awk', q{BEGIN { for (;;) {
		while ((getline < ARGV[1]) > 0) if ($1 == "RssAnon:" && $2 > peak) { print peak = $2; fflush() }
		close(ARGV[1]); system("sleep 0.01") } }}, "$status"
	  or die "awk: $!\n";
	my $result = $code->($self);

	kill 'TERM', $sampler;
	my @peaks = <$peaks>;
	close $peaks;
	return ($result, 1024 * $peaks[-1] - $before);
}

# DBD::Pg would wait for the end of a statement that a signal has left running.
sub DESTROY
{
	my ($self) = @_;

	$self->{dbh}->pg_cancel if $self->{running};
	return;
}

1;
