package HealthReport;

# Reading seqlocal.health through a WireSession, and pasting its cures.

use strict;
use warnings;

use Exporter qw(import);
use Test::More;

our @EXPORT_OK = qw(new_schema problems finds as_pasted cured healthy);

# Creates a schema, puts it first in the session's path, and runs SQL there.
# Returns its name.
sub new_schema
{
	my ($session, $sql) = @_;
	my $schema = $session->query(q{SELECT 's' || count(*) FROM pg_namespace});

	$session->query(
		"CREATE SCHEMA $schema; SET search_path = $schema, public; $sql");
	return $schema;
}

# Which rows count.  A test may narrow that, with "local".
our $WHERE = 'true';

# "sequence problem" for each row about the session's current schema
sub problems
{
	my ($session) = @_;

	return $session->query(
		qq{SELECT concat_ws(' ', sequence, problem)
		   FROM seqlocal.health(current_schema::regnamespace) WHERE $WHERE});
}

# Tests that the current schema has no problem.
sub healthy
{
	my ($session, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(problems($session), q{}, $name);
}

# Tests that the current schema has just this problem, and returns its cure.
sub finds
{
	my ($session, $problem, $detail, $name) = @_;
	my @rows = $session->rows(
		qq{SELECT concat_ws(' ', sequence, problem), detail, cure
		   FROM seqlocal.health(current_schema::regnamespace) WHERE $WHERE});

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is(join("\n", map { $_->[0] } @rows), $problem, "$name: found");
	like($rows[0][1], $detail, "$name: detail");
	return $rows[0][2] // q{};
}

# Splits SQL so that a CALL goes by itself, as it would from psql.  A busy server
# with assertions may need more than the default max_stall.
sub as_pasted
{
	my ($sql) = @_;

	return grep { /\S/ } split /(CALL [^;]*;)/, $sql =~ s/(widen_concurrently\('[^)]*)\)/$1, max_stall => '20 s')/gr;
}

# Like finds, and then tests that the cure works under any search_path.
sub cured
{
	my ($session, @expected) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $path = $session->query('SHOW search_path');

	$session->script(q{SET search_path = ''}, as_pasted(finds($session, @expected)), "SET search_path = $path");
	return healthy($session, "$expected[-1]: cured");
}

1;
