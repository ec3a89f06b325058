# New backends rely on what earlier ones have found: labels, and the OIDs of
# functions.  However those change, a new backend sees what is committed.

use strict;
use warnings;

use SeqlocalDraws qw(connect_to draw was_routed);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main', conf => 'max_prepared_transactions = 2');
my $admin = connect_to($node);
my $SWITCH = q{SELECT seqlocal.set_schema_access_method('public', '%s')};

# The first of two new sessions may read the catalog, and the second need not.
sub routes
{
	my ($expected, $title, %parameters) = @_;
	my @seen;

	for my $session (map { connect_to($node, %parameters) } 1, 2)
	{
		draw($session, 's');
		push @seen, was_routed($session, 's');
	}
	return is("@seen", "$expected $expected", $title);
}

$admin->query('CREATE SEQUENCE s');
routes(0, 'builtin at first');
is( connect_to($node)->query(
		q{SELECT nextval('s') > 0;
		  SELECT pg_stat_get_xact_numscans('pg_seclabel_object_index'::regclass)}),
	"t\n0", 'a new session reads no label');

$admin->query('BEGIN; ' . sprintf $SWITCH, 'ordered');
routes(0, 'a switch is open');
draw($admin, 's');
$admin->query(
	q{CREATE FUNCTION plans() RETURNS bool LANGUAGE plpgsql PARALLEL SAFE
	  AS 'BEGIN RETURN CASE WHEN random() > 2 THEN nextval(''s'') END IS NULL; END';
	  SELECT set_config(name, 'on', true) FROM pg_settings
	  WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
	  SELECT plans()});
$admin->query('ROLLBACK');
routes(0, 'it is rolled back, after its own draw and a worker\'s plan');

$admin->query('BEGIN; ' . sprintf($SWITCH, 'ordered') . q{; PREPARE TRANSACTION 'p'});
routes(0, 'a switch is prepared');
$node->restart;
routes(0, 'and has outlasted a restart');
$admin = connect_to($node);
$admin->query(q{COMMIT PREPARED 'p'});
routes(1, 'it is committed');

$admin->query('SECURITY LABEL FOR seqlocal ON SEQUENCE s IS NULL');
routes(0, 'the label is removed');
$admin->query(sprintf $SWITCH, 'ordered');
routes(1, 'and given again');
$admin->query('DROP EXTENSION seqlocal; CREATE EXTENSION seqlocal');
routes(0, 'the extension is made anew');
$admin->query(sprintf $SWITCH, 'ordered');
routes(1, 'and its new functions are found');

# Two databases with one OID, and one OID for their sequences
$node->safe_psql('postgres', 'CREATE DATABASE origin');
$node->safe_psql('origin', 'CREATE EXTENSION seqlocal; CREATE SEQUENCE s');
$admin->query('CREATE DATABASE copy TEMPLATE origin OID 99999');
routes(0, 'a clone', database => 'copy');
$node->safe_psql('origin', sprintf $SWITCH, 'ordered');
$admin->script('DROP DATABASE copy WITH (FORCE)',
	'CREATE DATABASE copy TEMPLATE origin OID 99999');
routes(1, 'its successor', database => 'copy');

done_testing();
