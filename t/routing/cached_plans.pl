# A plan cached before LOAD, CREATE EXTENSION or DROP EXTENSION is made again,
# in every backend.

use strict;
use warnings;

use SeqlocalDraws qw(connect_to renew_schema was_routed);
use SeqlocalTest qw(methods method_settings start_node);
use Test::More;

my $node = start_node('main', preload => q{}, conf => method_settings());

my $OBJECTS = q{
	CREATE SEQUENCE s;
	CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY);
	CREATE FUNCTION plpgsql_lastval() RETURNS bigint LANGUAGE plpgsql
		AS 'BEGIN RETURN lastval(); END'};

# The plan for lastval depends on no relation, so only an invalidation of all
# plans reaches it.
my $PREPARE = q{
	PREPARE draw AS SELECT max(nextval('s')) FROM generate_series(1, 1000);
	PREPARE fill AS WITH rows AS (
			INSERT INTO t SELECT FROM generate_series(1, 1000) RETURNING id)
		SELECT max(id) FROM rows;
	PREPARE current AS SELECT currval('s');
	PREPARE latest AS SELECT lastval()};

sub run_plans
{
	my ($session, $routed, $name) = @_;
	my $value = $session->query('EXECUTE draw');

	is( $session->query(
			'EXECUTE current; EXECUTE latest; SELECT plpgsql_lastval()'),
		"$value\n$value\n$value",
		"$name: currval and lastval");

	my $id = $session->query('EXECUTE fill');
	is($session->query('EXECUTE latest'), $id, "$name: identity");
	is( scalar(grep { was_routed($session, $_) } qw(s t_id_seq)),
		$routed, "$name: the method serves $routed sequences");
	return;
}

for my $method (methods())
{
	my $session = connect_to($node, search_path => $method->{schema});

	# As for a restore, which may make such an identity column without preloading
	my $switch = ('SET check_function_bodies = off;' x $method->{checks_rows})
	  . "SELECT seqlocal.set_schema_access_method('$method->{schema}', '$method')";

	# In another session, since a DROP loads the library.
	renew_schema(connect_to($node, search_path => $method->{schema}), $OBJECTS);
	$node->safe_psql('postgres', $switch);

	$session->query($PREPARE);
	run_plans($session, 0, "$method, without the library");

	$session->query(q{LOAD 'seqlocal'});
	run_plans($session, 2, "$method, after LOAD");

	$node->safe_psql('postgres', 'BEGIN; DROP EXTENSION seqlocal; ROLLBACK');
	run_plans($session, 2, "$method, after DROP EXTENSION rolled back");

	$node->safe_psql('postgres', 'DROP EXTENSION seqlocal');
	run_plans($session, 0, "$method, after DROP EXTENSION");

	$node->safe_psql('postgres', "CREATE EXTENSION seqlocal; $switch");
	run_plans($session, 2, "$method, after CREATE EXTENSION");

	# The new functions have other OIDs than those in the plans.
	$node->safe_psql('postgres',
		"DROP EXTENSION seqlocal; CREATE EXTENSION seqlocal; $switch");
	run_plans($session, 2, "$method, after both");

	$session->query('BEGIN; DROP EXTENSION seqlocal');
	run_plans($session, 0, "$method, inside its own DROP EXTENSION");
	$session->query('ROLLBACK');
	run_plans($session, 2, "$method, after that rolled back");

	$session->quit;
}

done_testing();
