package WireSession;

# A connection that speaks the server's protocol itself.
#
# psql splits what it is given at semicolons, has no extended protocol before
# version 16, and returns before its backend has exited.  DBD::Pg returns only
# the last result of a string of statements, so the rows and tags of the others
# are lost, even those before an error.  Its disconnect does not wait for the
# backend's exit either, and it cannot send what RawCalls does.  So every test
# that keeps a connection open uses this instead.

use strict;
use warnings;

use Carp qw(croak);
use IO::Select;
use IO::Socket::UNIX;
use PostgreSQL::Test::Utils ();

my $PROTOCOL_VERSION = 3 << 16;

# Connects to a node that trusts local users.  The parameters are those of a
# startup packet: database, user, or any setting.
sub new
{
	my ($class, $node, %parameters) = @_;
	my $path = $node->host . '/.s.PGSQL.' . $node->port;
	my $socket = IO::Socket::UNIX->new(Peer => $path)
	  or croak "could not connect to $path: $!";
	my $self = bless { socket => $socket, input => q{} }, $class;

	$parameters{database} //= 'postgres';
	$parameters{user} //= getpwuid $>;
	$self->_write(q{},
		pack 'N (Z*)* x', $PROTOCOL_VERSION,
		map { $_ => $parameters{$_} } sort keys %parameters);
	$self->result;
	return $self;
}

# Runs SQL and returns its result.  Options:
#   extended  use the extended protocol
#   copy      the data for a COPY FROM STDIN
sub attempt
{
	my ($self, $sql, %options) = @_;

	$self->start($sql, %options);
	return $self->result;
}

# Like attempt, but dies on an error and returns the rows: a list of arrays.
sub rows
{
	my ($self, $sql, %options) = @_;
	my $result = $self->attempt($sql, %options);

	croak "$result->{state} $result->{message}, in: $sql"
	  if $result->{state};
	return @{ $result->{rows} };
}

# Like rows, but returns text, as "psql -At" would print it.
sub query
{
	my ($self, @arguments) = @_;

	return join "\n", map { join q{|}, @{$_} } $self->rows(@arguments);
}

# Sends each statement by itself, as psql would, and returns the text of all
# their rows.  Statements that are sent together share a transaction.
sub script
{
	my ($self, @statements) = @_;

	return join "\n", grep { length } map { $self->query($_) } @statements;
}

# The first half of attempt, which does not wait.
sub start
{
	my ($self, $sql, %options) = @_;

	$self->{copy} = $options{copy};
	return $self->_write('Q', "$sql\0") unless $options{extended};

	$self->_write('P', pack 'x Z* n', $sql, 0);
	$self->_write('B', pack 'x x n n n', 0, 0, 0);
	$self->_write('E', pack 'x N', 0);
	return $self->_write('S', q{});
}

# The second half.  Returns a hash:
#   details                    of the notices
#   rows, tags, notices        of all statements; NULL is the empty string
#   state, message, position   of the error; state is empty if there was none
#   detail, hint, context      likewise
#   transaction                I (none), T (open) or E (failed)
sub result
{
	my ($self) = @_;
	my %result = (rows => [], tags => [], notices => [], details => [], state => q{});
	my %on = (
		C => sub { push @{ $result{tags} }, unpack 'Z*', shift },
		D => sub { push @{ $result{rows} }, _columns(shift) },
		E => sub {
			@result{qw(state message position)} = _report($_[0]);
			@result{qw(detail hint context)} = map { ($_[0] =~ /\0$_([^\0]*)/)[0] // q{} } qw(D H W);
		},
		K => sub { $self->{pid} = unpack 'N', shift },
		N => sub {
			push @{ $result{notices} }, join q{ }, _report($_[0]);
			push @{ $result{details} }, $_[0] =~ /\0D([^\0]*)/;
		},
		Z => sub { $result{transaction} = shift },
		G => sub {
			$self->_write('d', $self->{copy} // q{});
			$self->_write('c', q{});
		},);

	until ($result{transaction})
	{
		my ($type, $body) = $self->_read
		  or croak 'connection lost: ' . ($result{message} // 'no message');
		$on{$type}->($body) if $on{$type};
	}
	return \%result;
}

sub pid
{
	my ($self) = @_;

	return $self->{pid};
}

# After start, returns once another session sees this one wait for a lock.
sub wait_until_blocked
{
	my ($self, $observer) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	until ($observer->query("SELECT pg_blocking_pids($self->{pid}) <> '{}'") eq 't')
	{
		croak 'the statement did not wait'
		  if time > $deadline || IO::Select->new($self->{socket})->can_read(0.005);
	}
	return;
}

# Returns once the backend has exited, which is when its socket closes.  After a
# crash there is nobody to say goodbye to, and no need to call this.
sub quit
{
	my ($self) = @_;

	$self->_write('X', q{});
	1 while () = $self->_read;
	return;
}

sub _columns
{
	my ($body) = @_;
	my ($offset, @columns) = (2);

	while ($offset < length $body)
	{
		my $length = unpack 'l>', substr $body, $offset, 4;

		$length = 0 if $length < 0;
		push @columns, substr $body, $offset + 4, $length;
		$offset += 4 + $length;
	}
	return \@columns;
}

sub _report
{
	my ($body) = @_;
	my %fields = $body =~ /([^\0])([^\0]*)\0/g;

	return @fields{qw(C M)}, $fields{P} // 0;
}

sub _write
{
	my ($self, $type, $body) = @_;

	local $SIG{PIPE} = 'IGNORE';
	print { $self->{socket} } $type . pack('N', 4 + length $body) . $body
	  or croak "could not send: $!";
	return;
}

# Returns a message's type and body, or nothing at the end of the stream.
sub _read
{
	my ($self) = @_;

	$self->_fill(5) or return;
	my ($type, $length) = unpack 'a N', $self->{input};
	$self->_fill(1 + $length) or return;
	return $type, substr substr($self->{input}, 0, 1 + $length, q{}), 5;
}

sub _fill
{
	my ($self, $length) = @_;

	while (length $self->{input} < $length)
	{
		IO::Select->new($self->{socket})
		  ->can_read($PostgreSQL::Test::Utils::timeout_default)
		  or croak 'timed out waiting for the server';
		sysread $self->{socket}, $self->{input}, 65_536, length $self->{input}
		  or return 0;
	}
	return 1;
}

1;
