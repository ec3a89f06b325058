package RawCalls;

# A WireSession that can also send the messages which run code with no query
# around it, or which leave a query half done.
#
# DBD::Pg has no call for either.  It uses the fast path only for large objects,
# and it executes every portal that it binds to the end.

use strict;
use warnings;

use parent 'WireSession';

# Calls a function of no arguments through the fast path, as PQfn does.
sub call_function
{
	my ($self, $name) = @_;

	$self->_write('F', pack 'N n n n', $self->query("SELECT '$name'::regproc::oid"), 0, 0, 0);
	return $self->result;
}

# Binds a query to parameters in text form.  Fetches that many rows, if any, and
# leaves the portal open.
sub bind_and_fetch
{
	my ($self, $sql, $rows, @parameters) = @_;

	$self->_write('P', pack 'x Z* n', $sql, 0);
	$self->_write('B', pack('x x n n (N/a*)*', 0, scalar @parameters, @parameters) . pack 'n', 0);
	$self->_write('E', pack 'x N', $rows) if $rows;
	$self->_write('S', q{});
	return $self->result;
}

1;
