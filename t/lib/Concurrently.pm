package Concurrently;

# Running widen_concurrently in the background, and looking at what it leaves.

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;
use Time::HiRes qw(sleep);

our @EXPORT_OK = qw($CHECKERS call wait_until wait_at_gate wait_for_blocker phase traces damage dump_of);

our $CHECKERS = 'CREATE EXTENSION amcheck; CREATE EXTENSION pg_visibility;';

# The statement, with any further arguments.  No test is about speed, and a
# server with assertions needs more than the default max_stall.
sub call
{
	my ($sequence, @arguments) = @_;

	push @arguments, q{max_stall => '20 s'} if !grep { /^max_stall/ } @arguments;
	return 'CALL seqlocal.widen_concurrently(' . join(q{, }, "'$sequence'", @arguments) . ')';
}

sub wait_until
{
	my ($session, $condition) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	until ($session->query("SELECT $condition") eq 't')
	{
		croak "timed out waiting until $condition" if time > $deadline;
		sleep 0.005;
	}
	return;
}

# Returns once some session waits for an advisory lock.
sub wait_at_gate
{
	my ($session) = @_;

	return wait_until($session, q{EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)});
}

# Returns once a call waits for any lock.  wait_until_blocked would take its notices for its end.
sub wait_for_blocker
{
	my ($session, $worker) = @_;

	return wait_until($session, 'pg_blocking_pids(' . $worker->pid . q{) <> '{}'});
}

# An expression for the phase of a sequence's widening
sub phase
{
	my ($sequence) = @_;

	return "(SELECT phase FROM seqlocal.widen_progress WHERE sequence = '$sequence'::regclass)";
}

# Whatever a widening has in the catalogs of this database, or ''
sub traces
{
	my ($session) = @_;

	return $session->query(<<'SQL');
SELECT relname FROM pg_class WHERE relrewrite <> 0 OR relname ~ '^seqlocal_(shadow|map)_'
UNION ALL SELECT tgname FROM pg_trigger WHERE tgfoid = 'seqlocal_internal.widen_capture'::regproc
UNION ALL SELECT phase FROM seqlocal.widen_progress
UNION ALL SELECT 'a dependency' FROM pg_depend
WHERE classid = 'pg_class'::regclass AND objid NOT IN (SELECT oid FROM pg_class)
   OR refclassid = 'pg_class'::regclass AND refobjid NOT IN (SELECT oid FROM pg_class)
SQL
}

# What amcheck and pg_visibility find wrong in the current schema, or ''
sub damage
{
	my ($session) = @_;
	my $result = $session->attempt(<<'SQL');
WITH mine AS MATERIALIZED (
  SELECT oid::regclass AS relation, relkind, relam FROM pg_class
  WHERE relnamespace = current_schema::regnamespace AND relispopulated
    AND (relpersistence = 'p' OR NOT pg_is_in_recovery())),
heaps AS MATERIALIZED (SELECT relation FROM mine WHERE relkind IN ('r', 'm')),
trees AS MATERIALIZED (SELECT relation FROM mine WHERE relkind = 'i' AND relam = 403)
SELECT relation, msg FROM heaps, verify_heapam(relation, check_toast => true)
UNION ALL SELECT relation, 'not frozen' FROM heaps, pg_check_frozen(relation)
UNION ALL SELECT relation, 'not visible' FROM heaps, pg_check_visible(relation)
UNION ALL SELECT relation, 'map and page differ' FROM heaps, pg_visibility(relation)
          WHERE all_visible AND NOT pd_all_visible
UNION ALL SELECT relation, 'index' FROM trees
          WHERE bt_index_check(relation, heapallindexed => true)::text <> ''
SQL

	return $result->{message} // join "\n", map { "@{$_}" } @{ $result->{rows} };
}

# The lines of a dump, without those that name the extension
sub dump_of
{
	my ($node, $database, @options) = @_;
	my ($dump, $errors) = run_command([ 'pg_dump', @options, $node->connstr($database) ]);

	BAIL_OUT($errors) if $errors;
	return [ grep { /\S/ && !/^--|^\\\w*restrict|EXTENSION.*seqlocal|SCHEMA seqlocal/ } split /\n/, $dump ];
}

1;
