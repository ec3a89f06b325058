# No GRANT or REVOKE on the extension's objects makes an ordinary role's sequence
# calls fail.  If one costs speed, status() says so.
#
# The library grants again what its plans need, so only a session without it can
# take that away.  A transactional method then has one exception: a transaction
# that has drawn fails if it goes on to the server's own setval.

use strict;
use warnings;

use Test::More;

use SeqlocalDraws qw(connect_to has_library);
use SeqlocalTest qw(method_settings methods start_node);

my $node = start_node('main', preload => q{}, conf => method_settings());
my $bare = connect_to($node);

$node->append_conf('postgresql.conf', 'session_preload_libraries = seqlocal');
$node->reload;
$node->poll_query_until('postgres', 'SHOW session_preload_libraries', 'seqlocal')
  or die 'the setting does not take';

my $admin = connect_to($node);

$admin->query('CREATE ROLE app LOGIN; GRANT CREATE ON SCHEMA public TO app');

my $SETUP = <<'SQL';
DROP TABLE IF EXISTS t;
DROP SEQUENCE IF EXISTS s;
CREATE SEQUENCE s;
CREATE TABLE t (a bigserial UNIQUE, b bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
                n int);
CREATE OR REPLACE FUNCTION assigns() RETURNS bigint LANGUAGE plpgsql
  AS $$DECLARE v bigint; BEGIN v := nextval('s'); RETURN v; END$$;
CREATE OR REPLACE PROCEDURE echo(INOUT v bigint) LANGUAGE plpgsql AS 'BEGIN END';
PREPARE add AS INSERT INTO t DEFAULT VALUES;
PREPARE echo (bigint) AS SELECT $1;
SQL

# Each round draws from the sequences of t three times, and from s six times.
my @ROUND = (
	'INSERT INTO t DEFAULT VALUES',
	'EXECUTE add',
	'COPY t (n) FROM STDIN',
	q{SELECT nextval('s') = currval('s') AND currval('s') = lastval()},
	q{SELECT assigns() = lastval()},
	q{EXECUTE echo(nextval('s'))},
	q{CALL echo(nextval('s'))},
	q{SELECT setval('s', nextval('s')) = currval('s')},
	q{SELECT setval('s', nextval('s'), true) = currval('s')},);
my $DRAWS = 3 + 3 + 6;

# For the methods that allow narrower columns
my $NARROW_SETUP = <<'SQL';
ALTER TABLE t ADD c smallint GENERATED ALWAYS AS IDENTITY UNIQUE,
              ADD d integer GENERATED ALWAYS AS IDENTITY UNIQUE;
SQL
my $NARROW_DRAWS = 3 + 3;

sub served
{
	return $admin->query('SELECT coalesce(sum(served), 0) FROM seqlocal.stats');
}

# Returns what went wrong, and how many values the method served.
sub run_round
{
	my ($app) = @_;
	my $before = served();
	my @faults;

	for my $sql (@ROUND)
	{
		my $result = $app->attempt($sql, copy => "1\n");

		push @faults, "$sql: $result->{message}" if $result->{state};
		push @faults, "$sql: false" if grep { $_->[0] eq 'f' } @{ $result->{rows} };
	}
	return "@faults", served() - $before;
}

sub complaints
{
	return $admin->query(
		q{SELECT feature FROM seqlocal.status()
		  WHERE NOT available AND reason <> '' AND cure <> ''});
}

# What PUBLIC may do with the extension's objects, as GRANT would name it
my @BROAD = (
	'USAGE ON SCHEMA seqlocal, seqlocal_internal',
	'USAGE ON TYPE seqlocal.sequence_am_handler',
	'SELECT ON ALL TABLES IN SCHEMA seqlocal',
	'EXECUTE ON ALL ROUTINES IN SCHEMA seqlocal, seqlocal_internal');
my @EACH_ROUTINE = map { "EXECUTE ON ROUTINE $_->[0]" } $admin->rows(
	q{SELECT oid::regprocedure FROM pg_proc
	  WHERE pronamespace = 'seqlocal'::regnamespace OR proname ^@ 'routed_'
	  ORDER BY oid});

# Returns how many of the privileges cost speed.
sub check_each_privilege
{
	my ($method, $revoker, @privileges) = @_;
	my $where = $revoker == $bare ? 'without' : 'with';
	my $slowed = 0;
	my $draws = $DRAWS + ($method->{bigint_only} ? 0 : $NARROW_DRAWS);
	my $veteran = connect_to($node, user => 'app',
		'seqlocal.default_access_method' => "$method");

	$veteran->query($SETUP . ($method->{bigint_only} ? q{} : $NARROW_SETUP));
	is(join(q{|}, run_round($veteran), complaints()),
		"|$draws|", "$method: at first the method serves every draw");

	for my $privilege (@privileges)
	{
		$revoker->query("REVOKE $privilege FROM PUBLIC");

		my $newcomer = connect_to($node, user => 'app');

		$newcomer->query(join "\n", $SETUP =~ /^PREPARE.*/mg);

		my ($old_faults, $old_served) = run_round($veteran);
		my ($new_faults, $new_served) = run_round($newcomer);
		my $title = "$method, REVOKE $privilege $where the library";

		if ($method->{transactional} && $revoker == $bare && $privilege =~ /routed_setval/)
		{
			like($_, qr/\ASELECT setval[^:]*: sequence "s" has been moved while[^:]*\z/,
				"$title: only a setval after a draw fails")
			  for $old_faults, $new_faults;
		}
		else
		{
			is($old_faults . $new_faults, q{}, "$title: cached and new plans work");
		}
		if ($old_served < $draws || $new_served < $draws)
		{
			is(complaints(), 'routing', "$title: status() reports the lost speed");
			$slowed++;
		}
		elsif ($privilege !~ /routed_/)
		{
			is(complaints(), q{}, "$title: nothing is lost, or said to be");
		}

		$newcomer->quit;
		$admin->query("GRANT $privilege TO PUBLIC");
		is(join(q{|}, run_round($veteran), complaints()),
			"|$draws|", "$title: granting it again restores the speed");
	}
	$veteran->quit;
	return $slowed;
}

my $SCHEMAS = 'SCHEMA seqlocal, seqlocal_internal';
my $EVERYTHING = "REVOKE ALL ON ALL ROUTINES IN $SCHEMAS FROM PUBLIC; "
  . "REVOKE USAGE ON $SCHEMAS FROM PUBLIC";

sub restore
{
	return $admin->query($EVERYTHING =~ s/REVOKE/GRANT/gr =~ s/FROM/TO/gr);
}

# The server checks the right to call a function when it sets up an expression.
# For a partition that is when the first row arrives, long after planning.
sub check_running_statement
{
	my ($method) = @_;
	my $app = connect_to($node, user => 'app',
		'seqlocal.default_access_method' => "$method");

	$app->query(
		q{CREATE SEQUENCE spare; CREATE TABLE parted (id bigserial, n int, UNIQUE (id, n)) PARTITION BY LIST (n);
		  CREATE TABLE early PARTITION OF parted FOR VALUES IN (1);
		  CREATE TABLE late PARTITION OF parted FOR VALUES IN (2)});
	$admin->query('SELECT pg_advisory_lock(2)');
	$app->start(
		q{INSERT INTO parted (n)
		  SELECT g FROM generate_series(1, 2) g
		  WHERE pg_advisory_xact_lock(g) IS NOT NULL
		  RETURNING nextval('spare')});
	$app->wait_until_blocked($admin);
	$admin->script($EVERYTHING, 'SELECT pg_advisory_unlock(2)');

	my $result = $app->result;

	is($result->{message} // $result->{tags}[0],
		'INSERT 0 2', "$method: a statement that is running survives a REVOKE");
	is( $app->attempt(
			'DROP TABLE parted; DROP SEQUENCE spare; CREATE TEMP TABLE fresh (id bigserial); '
			  . 'INSERT INTO fresh DEFAULT VALUES; TRUNCATE fresh RESTART IDENTITY'
		)->{message},
		undef,
		"$method: and the role can still create, use and restart a sequence");
	restore();
	return;
}

for my $method (methods())
{
	check_each_privilege($method, $admin, @BROAD);
	cmp_ok(check_each_privilege($method, $bare, @BROAD, @EACH_ROUTINE),
		'>=', 3, "$method: some of those did cost speed");
	check_running_statement($method);
}
is(has_library($bare), 0, 'one session never had the library');

done_testing();
