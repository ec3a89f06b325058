package Recipes;

# The code of docs/recipes.md, for the tests that run it.

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(recipes);

# A name for each block, in the page's order
my @NAMES = qw(table procedure poll standby catch_up advance cut_over reuse widen negative
  watcher alert exporter rule node_ids ordered
  per_statement bulk dump rails migration);

# A hash of the blocks.  Dies if a new one has no name, and so no test.
sub recipes
{
	my @blocks = slurp_file('docs/recipes.md') =~ /^```\w+\n(.*?)^```$/msg;

	croak 'the page has ' . @blocks . ' blocks of code, not ' . @NAMES
	  if @blocks != @NAMES;
	return map { $NAMES[$_] => $blocks[$_] } 0 .. $#NAMES;
}

1;
