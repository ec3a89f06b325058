# widen among other roles and sessions: it needs ownership, and holds no lock
# while it waits.  t/repair/sweep.pl tests whose privileges code runs with.

use strict;
use warnings;

use HealthReport qw(new_schema);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $WIDEN = q{SELECT seqlocal.widen('t_id_seq')};
my $TABLES = 'CREATE TABLE t (id serial PRIMARY KEY); CREATE TABLE u (t int REFERENCES t);
	INSERT INTO t DEFAULT VALUES;';

my $node = start_node('main');
my ($session, $other, $observer) = map { connect_to($node) } 1 .. 3;

sub use_schema
{
	my ($role, $sql) = @_;
	my $schema = new_schema($session, q{});

	$session->query("GRANT ALL ON SCHEMA $schema TO app; SET LOCAL ROLE $role; $sql");
	$other->query("SET search_path = $schema");
	return $schema;
}

sub type_of
{
	my ($table) = @_;

	return $session->query(
		"SELECT atttypid::regtype FROM pg_attribute WHERE attrelid = '$table'::regclass AND attnum = 1");
}

$session->query('CREATE ROLE app; CREATE ROLE guest');
my $schema = use_schema('app', $TABLES . <<'SQL');
CREATE MATERIALIZED VIEW m AS SELECT id FROM t;
SQL
$session->query("GRANT USAGE ON SCHEMA $schema TO guest; CREATE VIEW v AS TABLE u");
$other->query('BEGIN; LOCK t, u');
is($session->attempt("SET LOCAL ROLE guest; $WIDEN")->{message},
	"must be owner of sequence $schema.t_id_seq", 'a stranger is refused without waiting');
is($session->attempt("SET LOCAL ROLE app; $WIDEN")->{message},
	"must be owner of view $schema.v", q{so is the owner, for another role's view});
$other->query('ROLLBACK; DROP VIEW v');
$session->query("SET LOCAL ROLE app; $WIDEN");
is(type_of('m'), 'bigint', 'the owner of everything needs no more');

use_schema('NONE',
	'CREATE TABLE t (id serial, k int) PARTITION BY LIST (k);
	 CREATE TABLE leaf PARTITION OF t DEFAULT; ALTER TABLE leaf OWNER TO app');
like($session->attempt($WIDEN)->{message}, qr/owner of table \w+\.leaf/,
	'a partition with a lesser owner is refused');

# The owner lacks a privilege, but the caller must not step in.
for my $case (
	[   'an index of a partition', q{CREATE TABLE t (id serial, k int) PARTITION BY LIST (k);
		CREATE SCHEMA closed; CREATE TABLE closed.leaf PARTITION OF t DEFAULT;
		CREATE INDEX ON t ((id + tell())); ALTER TABLE closed.leaf OWNER TO app}
	],
	[   'a partition key', q{CREATE TABLE t (id serial);
		CREATE FUNCTION top() RETURNS bigint RETURN (SELECT max(id) FROM t);
		CREATE TABLE p (k int) PARTITION BY LIST ((k + tell()));
		CREATE TRIGGER same BEFORE UPDATE ON p FOR EACH ROW WHEN (top() > 0)
		  EXECUTE FUNCTION suppress_redundant_updates_trigger();
		ALTER TABLE p OWNER TO app; REVOKE CREATE ON SCHEMA :schema FROM app}
	])
{
	$schema = use_schema('app', q{CREATE FUNCTION tell() RETURNS int LANGUAGE plpgsql IMMUTABLE
		AS 'BEGIN RAISE NOTICE ''as %'', current_user; RETURN 1; END'});
	$session->query($case->[1] =~ s/:schema/$schema/r . '; ALTER TABLE t OWNER TO app');

	# This session has yet to load the partition key.
	my %ran = map { $_ => 1 } @{ $other->attempt($WIDEN)->{notices} };
	is_deeply([ keys %ran ], ['00000 as app 0'], "the function in $case->[0] runs as its table's owner");
}

$schema = use_schema('NONE', <<"SQL");
$TABLES
CREATE FUNCTION move() RETURNS event_trigger LANGUAGE plpgsql AS \$\$BEGIN
  IF tg_tag = 'ALTER SEQUENCE' THEN EXECUTE format('ALTER SCHEMA %I RENAME TO moved', current_schema); END IF;
END\$\$;
CREATE EVENT TRIGGER move ON ddl_command_end EXECUTE FUNCTION move();
SQL
is($session->attempt($WIDEN)->{state}, '55000', 'a schema that is renamed meanwhile stops it');
$session->query('DROP EVENT TRIGGER move');

# The application takes the tables in either order, or one that a view or a rule names.
for my $case ([ 'ROW EXCLUSIVE', qw(t u) ], [ 'ROW EXCLUSIVE', qw(u t) ],
	[ 'ACCESS EXCLUSIVE', qw(side t) ], [ 'SHARE', qw(log t) ])
{
	my ($mode, $held, $wanted) = @{$case};

	use_schema('app',
		"$TABLES CREATE TABLE side (); CREATE VIEW v AS SELECT id FROM t, side;
		 CREATE TABLE log (id bigint); CREATE RULE r AS ON DELETE TO t DO INSERT INTO log VALUES (OLD.id)");
	$other->query("BEGIN; LOCK $held IN $mode MODE");
	is($session->attempt("SET LOCAL lock_timeout = 20; $WIDEN")->{state}, '55P03', "$held: a timeout");
	$session->start($WIDEN);
	$session->wait_until_blocked($observer);
	is( $other->attempt(
			"LOCK $wanted NOWAIT; CREATE TABLE w (t int REFERENCES t); CREATE VIEW x AS TABLE w; COMMIT")
		  ->{state},
		q{}, "$held: $wanted is free while widen waits");
	is($session->result->{state}, q{}, "$held: widen goes on");
	is(type_of('x'), 'bigint', "$held: and covers what was created meanwhile");
}

for my $case ([ 'CREATE VIEW x AS TABLE u', q{} ], [ 'ALTER TABLE u ALTER CONSTRAINT u_t_fkey DEFERRABLE', '40001' ])
{
	use_schema('app', $TABLES);
	$session->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
	$other->query($case->[0]);
	is($session->attempt($WIDEN)->{state}, $case->[1], "an old snapshot does not hide: $case->[0]");
	$session->query('ROLLBACK');
}

use_schema('app', $TABLES);
$other->query('BEGIN; INSERT INTO t DEFAULT VALUES; INSERT INTO u VALUES (1)');
my $busy = $session->attempt(q{SELECT seqlocal.widen('t_id_seq', dry_run => true)});
like(join(q{}, map { @{$_} } @{ $busy->{rows} }), qr/ALTER COLUMN t TYPE bigint/,
	'a dry run does not wait for writers');
like($busy->{notices}[-1], qr/^01000 the commands are untried/, 'but says that it has tried nothing');
$session->start($WIDEN);
$session->wait_until_blocked($observer);
$observer->query('SELECT pg_cancel_backend(' . $session->pid . ')');
is($session->result->{state}, '57014', 'a real run can be cancelled');
is(type_of('t'), 'integer', 'and has then changed nothing');

done_testing();
