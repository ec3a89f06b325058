package SeqlocalDraws;

# Drawing values through a WireSession.  Sequence names are SQL text.

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use WireSession;

our @EXPORT_OK = qw(connect_to connect_for renew_schema draw draw_all in_hand
  warm was_routed has_library);

# Enough for several small draws without a refill
my $WARM_TAIL = 20;

# Opens a session in which a block never expires.  Takes the parameters of
# WireSession::new.
sub connect_to
{
	my ($node, %parameters) = @_;

	return WireSession->new($node, 'seqlocal.max_age' => '1h', %parameters);
}

# Opens a session that works in a method's schema, and gives new sequences that
# method.
sub connect_for
{
	my ($node, $method, %parameters) = @_;

	return connect_to(
		$node,
		search_path => $method->{schema},
		%{ $method->{parameters} }, %parameters);
}

# Makes the schema of such a session anew, and runs statements in it.
sub renew_schema
{
	my ($session, @statements) = @_;
	my $schema = $session->query('SHOW search_path');

	return $session->script(
		"DROP SCHEMA IF EXISTS $schema CASCADE; CREATE SCHEMA $schema",
		@statements);
}

# Draws values in one statement, by default one, and returns the last.
sub draw
{
	my ($session, $sequence, $count) = @_;

	$count //= 1;
	return $session->query(
		"SELECT (array_agg(nextval('$sequence')))[$count]
		 FROM generate_series(1, $count)");
}

# Like draw, but returns every value.
sub draw_all
{
	my ($session, $sequence, $count) = @_;

	return map { @{$_} } $session->rows(
		"SELECT nextval('$sequence') FROM generate_series(1, $count)");
}

# How far the stored position is ahead of the session's last value: the size of
# its tail, if nobody else has drawn since and the increment is 1 or -1.
sub in_hand
{
	my ($session, $sequence) = @_;

	return $session->query(
		"SELECT abs(last_value - currval('$sequence')) FROM $sequence");
}

# Draws 1000 values or more, until the session holds a tail, and returns the last
# value.  If $method is given and holds no blocks, 1000 values are all it draws.
#
# A block may be sized to what earlier statements drew, and then leaves no tail
# unless the statement draws more than they did.  So each attempt is larger.
sub warm
{
	my ($session, $sequence, $method) = @_;

	for my $count (map { 1000 + 137 * $_**2 } 0 .. 9)
	{
		my $value = draw($session, $sequence, $count);

		return $value
		  if ($method && !$method->{blocks})
		  || in_hand($session, $sequence) >= $WARM_TAIL;
	}
	croak "the session takes no block of $sequence";
}

# Was it a method, and not the server, that last moved the position?  Only a
# method leaves a negative log_cnt.
sub was_routed
{
	my ($session, $sequence) = @_;

	return $session->query("SELECT (log_cnt < 0)::int FROM $sequence");
}

# Asks without loading it, as any function of the extension would.
sub has_library
{
	my ($session) = @_;

	return $session->query(
		q{SELECT count(*) FROM pg_settings WHERE name = 'seqlocal.max_block'});
}

1;
