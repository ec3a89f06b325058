package Bench::Results;

# The latest result of each row, in a file of its own, so that measuring a row
# leaves the others' results alone.  A result is a hash of:
#   commit   the code that was measured, if known
#   setting  the server and the hardware
#   figures  a list of Bench::Figure, or
#   error    why there are none

use strict;
use warnings;

use JSON::PP   ();
use Path::Tiny qw(path);

use Bench::Figure;

my $JSON = JSON::PP->new->canonical->convert_blessed;

# Results that may not be published are kept apart from those that may.
sub _path
{
	my ($directory, $row) = @_;
	my $kind = $ENV{CONNINFO} ? 'conninfo' : $ENV{QUICK} ? 'quick' : 'full';

	return path("$directory/rows/$kind/$row.json");
}

sub store
{
	my ($directory, $row, $result) = @_;

	_path($directory, $row)->touchpath->spew($JSON->encode($result));
	return;
}

sub load
{
	my ($directory, $row) = @_;
	my $path = _path($directory, $row);

	return unless $path->exists;

	my $result = $JSON->decode($path->slurp);
	$_ = Bench::Figure->new(%{$_}) for @{ $result->{figures} // [] };
	return $result;
}

1;
