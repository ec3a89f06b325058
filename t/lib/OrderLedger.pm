package OrderLedger;

# Follows the calls that sessions make, one statement at a time, on sequences
# whose method holds blocks, and notes each that breaks a promise.
#
# With one statement at a time, statement order means that every value lies
# beyond the one before, whoever drew it.  That also makes values unique, until a
# setval.  Values that were passed over were the tail of whoever drew before
# them, and count against that session.

use strict;
use warnings;

# Takes name => increment for new sequences that start at their increment.
sub new
{
	my ($class, %increments) = @_;
	my %sequences =
	  map { $_ => { increment => $increments{$_}, last => 0, held => 0 } }
	  keys %increments;

	return bless { sequences => \%sequences, sessions => {}, faults => [] },
	  $class;
}

sub faults
{
	my ($self) = @_;

	return @{ $self->{faults} };
}

# How often a session was left with a tail, kept one, and lost one
sub events
{
	my ($self, $event) = @_;

	return $self->{events}{$event} // 0;
}

# Would currval of this sequence have an answer in this session?
sub has_currval
{
	my ($self, $name, $sequence) = @_;

	return defined $self->{sessions}{$name}{currval}{$sequence};
}

sub has_lastval
{
	my ($self, $name) = @_;

	return defined $self->{sessions}{$name}{drew_from};
}

# After DISCARD or a new connection, a session must earn its blocks again.
sub forget_session
{
	my ($self, $name) = @_;

	delete $self->{sessions}{$name};
	return;
}

# Takes the session's name, and a call as UnplannedCalls reports it.
sub record
{
	my ($self, $name, $function, $sequence, $value) = @_;
	my $session = $self->{sessions}{$name} //= {};

	return $self->_nextval($session, $sequence, $value)
	  if $function eq 'nextval';
	return $self->_setval($session, $sequence, $value) if $function eq 'setval';

	$sequence = $session->{drew_from} if $function eq 'lastval';
	$self->_fault("$function gave $value, not $session->{currval}{$sequence}")
	  if $value != $session->{currval}{$sequence};
	return;
}

# Takes a sequence's last_value between two statements.
sub record_position
{
	my ($self, $name, $last_value) = @_;
	my $sequence = $self->{sequences}{$name};
	my $held = ($last_value - $sequence->{last}) / $sequence->{increment};

	$self->{events}{held}++ if $held && !$sequence->{held};
	$sequence->{held} = $held;
	return $self->_fault("$name stands at $last_value, after $sequence->{last}")
	  if $held < 0 || ($held && !$sequence->{account});
	return $self->_check_waste($name, $held);
}

sub _fault
{
	my ($self, $message) = @_;

	push @{ $self->{faults} }, $message;
	return;
}

# Frugal, for the session that drew last
sub _check_waste
{
	my ($self, $name, $held) = @_;
	my $account = $self->{sequences}{$name}{account} or return;
	my $waste = $account->{lost} + $held;

	$self->_fault("$waste values of $name are lost or held, $account->{used} used")
	  if $waste > ($account->{used} <= 8 ? 0 : $account->{used} / 4);
	return;
}

sub _nextval
{
	my ($self, $session, $name, $value) = @_;
	my $sequence = $self->{sequences}{$name};
	my $account = $session->{accounts}{$name} //= { used => 0, lost => 0 };
	my $skipped = ($value - $sequence->{last}) / $sequence->{increment} - 1;

	# Nobody has a tail at first, or after a setval.
	if ($skipped < 0 || $skipped != int $skipped || ($skipped && !$sequence->{account}))
	{
		$self->_fault("$name gave $value after $sequence->{last}");
	}
	elsif ($skipped)
	{
		$self->{events}{lost}++;
		$sequence->{account}{lost} += $skipped;
		$self->_check_waste($name, 0);
	}
	elsif ($sequence->{held} && $sequence->{account} == $account)
	{
		$self->{events}{kept}++;
	}

	$account->{used}++;
	@{$sequence}{qw(last account held)} = ($value, $account, 0);
	$session->{currval}{$name} = $value;
	$session->{drew_from} = $name;
	return;
}

sub _setval
{
	my ($self, $session, $name, $value) = @_;
	my $sequence = $self->{sequences}{$name};
	my $account = $sequence->{account};

	# A session's own tail may have gone back just before.
	if ($account && $account != ($session->{accounts}{$name} // 0))
	{
		$account->{lost} += $sequence->{held};
	}
	@{$sequence}{qw(last account held)} = ($value, undef, 0);
	$session->{currval}{$name} = $value;
	return;
}

1;
