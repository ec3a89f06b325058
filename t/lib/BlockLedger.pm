package BlockLedger;

# Works out what backends reserve, lose and give back, from nothing but the
# values that they get and the sequence's last_value beside each.  It can do so
# because it runs one statement at a time.
#
# Values are numbered 1, 2, 3... in the order in which the sequence yields them.

use strict;
use warnings;

use List::Util qw(max min);

use WireSession;

# Creates sequence "s" anew.  Arguments:
#   increment  of the sequence
#   size       the number of values in its range
#   cache      its CACHE
#   method     which holds blocks
#   max_block, max_age   the settings, the latter in milliseconds
sub new
{
	my ($class, $node, %arguments) = @_;
	my $self = bless {
		%arguments,
		node => $node,
		observer => WireSession->new($node),
		position => 0,
		last_writer => 0,
		backends => {},
		faults => [],
		map { $_ => 0 } qw(served refills lost returned statements largest expired)
	}, $class;
	my ($first, $final) = map { $_ * $self->{increment} } 1, $self->{size};

	$self->{ceiling} = $self->{cache} > 1 ? $self->{cache} : $self->{max_block};
	$self->{observer}->query(
		sprintf 'DROP SEQUENCE IF EXISTS s; CREATE SEQUENCE s USING %s '
		  . 'INCREMENT %d MINVALUE %d MAXVALUE %d CACHE %d',
		$self->{method}, $self->{increment}, min($first, $final),
		max($first, $final), $self->{cache});
	return $self;
}

# The session of the named backend, which connects on first use
sub session
{
	my ($self, $name) = @_;

	$self->{backends}{$name} //= {
		session => WireSession->new(
			$self->{node},
			%{ $self->{method}{parameters} },
			map { ("seqlocal.$_" => $self->{$_}) } qw(max_block max_age)),
		map { $_ => 0 } qw(used lost last end)
	};
	return $self->{backends}{$name}{session};
}

# Draws up to $count values in one statement, stopping short of the limit.
sub draw
{
	my ($self, $name, $count) = @_;
	my $session = $self->session($name);
	my $backend = $self->{backends}{$name};
	my @rows = $session->rows(
		sprintf q{SELECT nextval('s') / %1$d,
		                 pg_sequence_last_value('s') / %1$d,
		                 extract(epoch FROM statement_timestamp()) * 1000,
		                 extract(epoch FROM clock_timestamp()) * 1000
		          FROM generate_series(1, %2$d)},
		$self->{increment}, min($count, $self->{size} - $self->{position}));

	$self->{statements}++ if @rows;
	$self->{expired}++
	  if @rows && _held($backend) && $self->_too_old($backend, $rows[0][2]);
	$self->_record($backend, @{$_}) for @rows;
	return;
}

# Moves the sequence forward from outside, which voids every block.
sub skip
{
	my ($self, $count) = @_;

	$self->{position} = min($self->{position} + $count, $self->{size});
	$self->{observer}
	  ->query("SELECT setval('s', $self->{position} * $self->{increment})");
	$self->{last_writer} = 0;
	$_->{voided} = 1 for values %{ $self->{backends} };
	return;
}

sub discard
{
	my ($self, $name) = @_;

	$self->session($name)->query('COMMIT');
	$self->session($name)->query('DISCARD ALL');
	return $self->_settle($self->{backends}{$name});
}

sub disconnect
{
	my ($self, $name) = @_;

	$self->session($name)->quit;
	return $self->_settle(delete $self->{backends}{$name});
}

# Disconnects everybody, and returns the sequence's row of seqlocal.stats.
sub finish
{
	my ($self) = @_;

	$self->disconnect($_) for sort keys %{ $self->{backends} };

	my ($stats) = $self->{observer}
	  ->rows(
		'SELECT served, refills, lost, returned, statements FROM seqlocal.stats');
	$self->{observer}->quit;
	return $stats;
}

sub _held
{
	my ($backend) = @_;

	return $backend->{end} - $backend->{last};
}

sub _too_old
{
	my ($self, $backend, $statement_start) = @_;

	return $statement_start - $backend->{reserved_by} > $self->{max_age};
}

sub _fault
{
	my ($self, $message) = @_;

	push @{ $self->{faults} }, "after $self->{served} values: $message";
	return;
}

sub _record
{
	my ($self, $backend, @row) = @_;
	my ($value, $position, $statement_start, $now) = @row;
	my $from_block =
	     _held($backend)
	  && $value == $backend->{last} + 1
	  && $position == $self->{position};

	# An expired tail that goes back and is at once reserved again, to the same
	# end, looks like one that was kept, and is as good as new.
	if ($from_block && $self->_too_old($backend, $statement_start))
	{
		$self->{last_writer} == $backend
		  ? ($from_block = 0)
		  : $self->_fault("$value came from a block older than max_age");
	}

	$self->_fault("$value came from a block older than a setval")
	  if $from_block && $backend->{voided};
	$self->_fault("$value came from a block that another backend had passed")
	  if $from_block
	  && $self->{method}{statement_order}
	  && $self->{last_writer} != $backend;
	if (!$from_block)
	{
		$self->_refill($backend, $value, $position);
		$backend->{reserved_by} = $now;
	}

	$backend->{last} = $value;
	$backend->{used}++;
	$self->{served}++;

	my $waste = $backend->{lost} + _held($backend);
	$self->_fault("$waste values are lost or held, $backend->{used} used")
	  if $waste > ($backend->{used} <= 8 ? 0 : $backend->{used} / 4);
	return;
}

sub _refill
{
	my ($self, $backend, $first, $end) = @_;
	my $size = $end - $first + 1;
	my $remaining = $self->{size} - $first + 1;

	$self->_release($backend, $first - 1);
	$self->_fault("a block of $size exceeds the ceiling")
	  if $size > $self->{ceiling};
	$self->_fault("a block of $size was taken from the last $remaining values")
	  if $size > max(1, $remaining / 1000);

	$backend->{end} = $self->{position} = $end;
	$backend->{voided} = 0;
	$self->{last_writer} = $backend;
	$self->{largest} = max($self->{largest}, $size);
	$self->{refills}++;
	return;
}

# Accounts for a tail that the backend has let go, leaving the sequence at
# $position.  It must go back if, and only if, nobody else has been there since.
sub _release
{
	my ($self, $backend, $position) = @_;
	my $held = _held($backend);
	my $returned = $self->{position} - $position;
	my $due = $self->{last_writer} == $backend ? $held : 0;

	$self->_fault("$returned values went back instead of $due")
	  if $returned != $due;
	$self->{returned} += $returned;
	$_->{lost} += $held - $returned for $self, $backend;
	$self->{position} = $position;
	return;
}

sub _settle
{
	my ($self, $backend) = @_;

	$self->_release(
		$backend,
		$self->{observer}->query(
			"SELECT coalesce(pg_sequence_last_value('s') / $self->{increment}, 0)"
		));
	$backend->{$_} = 0 for qw(used lost last end);
	return;
}

1;
