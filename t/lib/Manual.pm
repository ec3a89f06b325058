package Manual;

# The examples in docs/, for tests that run them as they are printed.

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Utils qw(slurp_file);

our @EXPORT_OK = qw(examples);

# The blocks of code between a heading and the next one.  There must be $count,
# so that none can be added without a test.
sub examples
{
	my ($page, $heading, $count) = @_;
	my ($section) =
	  slurp_file("docs/$page") =~ /^\#+ \Q$heading\E\n(.*?)(?:^\#{2,} |\z)/ms;
	my @blocks = ($section // q{}) =~ /^```\w+\n(.*?)^```$/msg;

	croak "\"$heading\" in $page has " . @blocks . " examples, not $count"
	  unless @blocks == $count;
	return @blocks;
}

1;
