# An update does not reopen, under a new name, a function that a DBA has closed.

use strict;
use warnings;

use SeqlocalTest qw(start_node);
use Test::More;
use WireSession;

my %TWIN = (
	'get_stats()' => 'seqlocal_internal.get_counters()',
	'set_schema_access_method(regnamespace, name)' =>
	  'seqlocal.set_schema_access_method(regnamespace, name, regclass[])');

my $session = WireSession->new(start_node('main'));

for my $closed (sort keys %TWIN)
{
	$session->script(
		'DROP EXTENSION seqlocal',
		q{CREATE EXTENSION seqlocal VERSION '1.0'},
		"REVOKE EXECUTE ON FUNCTION seqlocal.$closed FROM PUBLIC");
	like(
		"@{ $session->attempt('ALTER EXTENSION seqlocal UPDATE')->{notices} }",
		qr/is not granted to PUBLIC/,
		"$closed closed: the update says so");
	is( $session->query(
			"SELECT has_function_privilege('public', '$TWIN{$_}', 'EXECUTE')"),
		$_ eq $closed ? 'f' : 't',
		"$closed closed: $TWIN{$_}") for sort keys %TWIN;
}

$session->script(
	'DROP EXTENSION seqlocal',
	q{CREATE EXTENSION seqlocal VERSION '1.1'},
	'REVOKE EXECUTE ON FUNCTION seqlocal.catch_up FROM PUBLIC',
	'ALTER EXTENSION seqlocal UPDATE');
is( $session->query(
		q{SELECT count(*), bool_or(has_function_privilege('public', oid, 'EXECUTE'))
		  FROM pg_proc WHERE pronamespace = 'seqlocal'::regnamespace AND proname ^@ 'catch_up'}),
	'3|f', 'catch_up closed: so are its new forms');

done_testing();
