# The library writes currval into memory that is private to the server, once it
# has checked that the memory is laid out as it expects.  If it is not, every
# sequence must work as a builtin one, and status() must say why.  A transactional
# method must refuse to draw instead, as no rollback would undo the server's draws.
#
# The server cannot be changed here, so the library's idea of it is.

use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use SeqlocalDraws qw(connect_to draw warm was_routed);
use SeqlocalTest qw(method_settings methods start_node);
use VariantLibrary qw(build_variant restart_with_library);

my $node = start_node('main', conf => method_settings());

$node->safe_psql(
	'postgres', q{
	CREATE FUNCTION decoy_entries() RETURNS bigint LANGUAGE C AS 'decoy_table';
	CREATE SEQUENCE plain});
$node->safe_psql(
	'postgres', qq{
	CREATE SEQUENCE s_$_ START $_->{start} USING $_;
	SET seqlocal.default_access_method = $_;
	CREATE TABLE t_$_ (a bigserial, b bigint GENERATED ALWAYS AS IDENTITY, n int)}
) for methods();

sub complaint
{
	my ($session) = @_;

	return $session->query(
		q{SELECT feature, reason FROM seqlocal.status()
		  WHERE NOT available AND cure <> ''});
}

sub check_works_as_builtin
{
	my ($session, $method, $title) = @_;
	my ($s, $t, $step) = ("s_$method", "t_$method", $method->{step});
	my $first = draw($session, $s);
	my $last = $first + 2000 * $step;

	is( $session->script(
			"SELECT max(nextval('$s')) FROM generate_series(1, 2000)",
			"SELECT currval('$s'), lastval()",
			"SELECT setval('$s', currval('$s') + 9 * $step)",
			"SELECT (nextval('$s') - $last) / $step"),
		join("\n", $last, "$last|$last", $last + 9 * $step, 10),
		"$title, $method: nextval, currval, lastval and setval work");

	$session->query("TRUNCATE $t; INSERT INTO $t (n) SELECT generate_series(1, 500)");
	$session->query("COPY $t (n) FROM STDIN", copy => "1\n" x 500);
	is( $session->query(
			"SELECT (max(a) - min(a)) / $step, count(DISTINCT b), max(b) = lastval()
			 FROM $t"),
		'999|1000|t',
		"$title, $method: so do serial and identity columns, and COPY");
	is_deeply(
		[ grep { was_routed($session, $_) } $s, "${t}_a_seq", "${t}_b_seq" ],
		[], "$title, $method: the server draws");

	# A range could not become currval.
	is( $session->attempt("SELECT seqlocal.reserve('$s', 5)")->{state} . q{ }
		  . draw($session, $s),
		'0A000 ' . ($last + 11 * $step),
		"$title, $method: reserve is refused, and uses nothing up");
	return;
}

sub check_refuses
{
	my ($session, $method, $title) = @_;
	my $positions = join q{;}, map { "SELECT last_value, is_called FROM $_" } "s_$method",
	  "t_${method}_a_seq", "t_${method}_b_seq";
	my $before = $session->query($positions);

	is($session->attempt($_, copy => "1\n")->{state}, '0A000', "$title: refused: $_")
	  for "SELECT nextval('s_$method')", "SELECT seqlocal.reserve('s_$method', 5)",
	  "INSERT INTO t_$method DEFAULT VALUES", "COPY t_$method (n) FROM STDIN";
	is($session->query($positions), $before, "$title, $method: nothing is used up");
	return;
}

sub check_fallback
{
	my ($session, $method, $title) = @_;

	return $method->{transactional}
	  ? check_refuses($session, $method, $title)
	  : check_works_as_builtin($session, $method, $title);
}

sub check_failure
{
	my ($title, $reason, $connect) = @_;

	for my $method (methods())
	{
		my $session = $connect->();
		my $plain = draw($session, 'plain');

		check_fallback($session, $method, $title);
		like(complaint($session), qr/\Asession_state\|.*$reason.*\z/,
			"$title, $method: status() says why");
		is($session->query(q{SELECT currval('plain')}),
			$plain, "$title, $method: an earlier currval is intact");
		$session->quit;
	}
	like(complaint($connect->()), qr/$reason/,
		"$title: status() knows before any draw");
	return;
}

my $AMBIGUOUS = 'cannot be identified';
my $decoyed;

check_failure(
	'a decoy table',
	$AMBIGUOUS,
	sub {
		$decoyed = connect_to($node);
		$decoyed->query('SELECT decoy_entries()');
		return $decoyed;
	});
$decoyed->attempt("SELECT nextval('s_$_')") for methods('transactional');
draw($decoyed, "s_$_") for grep { !$_->{transactional} } methods();
is($decoyed->query('SELECT decoy_entries()'), 0, 'nothing is put in the decoy');

# DISCARD destroys the server's table, and the library has to find the next one.
for my $method (methods())
{
	my $session = connect_to($node);

	warm($session, "s_$method", $method);
	is(complaint($session), q{}, "$method: without a decoy, the check passes");
	ok(was_routed($session, "s_$method"), "$method: and the method draws");
	$session->script('SELECT decoy_entries()', 'DISCARD SEQUENCES');
	check_fallback($session, $method, 'a decoy and DISCARD');
	like(complaint($session), qr/$AMBIGUOUS/, "$method: status() then says why");
	$session->quit;
}

# title => an edit of the structure
my %LAYOUTS = (
	'a field inserted at the start' => sub { s/(Oid relid;)/$1 int64 extra;/ },
	'a field inserted before the value' => sub { s/(int64 value;)/int64 extra; $1/ },
	'two fields swapped' =>
	  sub { s/(Oid storage;)(\s*)(LocalTransactionId locked_in;)/$3$2$1/ });

# Only session.c gets the altered header, which saves compiling the rest again.
# They use the structure only once that file has approved of it.
for my $title (sort keys %LAYOUTS)
{
	my $edit = sub {
		my $header = slurp_file('src/core/dispatch/session.h');

		return (grep { $LAYOUTS{$title}->() } $header)
		  && s{#include "core/dispatch/session.h"}{$header};
	};

	restart_with_library($node,
		build_variant(edit => { 'src/core/dispatch/session.c' => $edit }));
	check_failure($title, 'unexpected layout', sub { connect_to($node) });
}

done_testing();
