# No tool runs one role's code with another's privileges, and no role gains an
# effect through a tool that somebody else runs.

use strict;
use warnings;

use PostgreSQL::Test::Utils;
use SeqlocalDraws qw(connect_to draw);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main');
my ($admin, $plain, $title);

$node->safe_psql('postgres', 'CREATE ROLE plain LOGIN; CREATE ROLE owner LOGIN');

# Connects to a new database, in which anybody may create tables.
sub new_database
{
	my ($version, $before) = @_;
	my $database = $node->safe_psql('postgres',
		q{SELECT 'db' || count(*) FROM pg_database});

	$node->safe_psql('postgres', "CREATE DATABASE $database");
	($admin, $plain) = map { connect_to($node, database => $database, %{$_}) } {},
	  { user => 'plain' };
	$admin->query(
		    ($before // q{})
		  . '; CREATE EXTENSION seqlocal'
		  . ($version ? " VERSION '$version'" : q{})
		  . '; GRANT CREATE ON SCHEMA public TO PUBLIC');
	$plain->query(
		q{CREATE FUNCTION tell() RETURNS boolean LANGUAGE plpgsql IMMUTABLE
		  AS $$ BEGIN RAISE NOTICE 'running as %', current_user; RETURN true; END $$});
	$title = 'SQL of ' . ($version || 'this version');
	return;
}

# What a session is told by SQL, notices and error included
sub told
{
	my ($session, $sql) = @_;
	my $result = $session->attempt($sql);

	return join "\n", @{ $result->{notices} }, $result->{message} // (),
	  map { "@{$_}" } @{ $result->{rows} };
}

sub partition_of_another_role
{
	new_database();
	$admin->query(
		q{CREATE TABLE t (id serial) PARTITION BY RANGE (id);
		  CREATE TABLE high PARTITION OF t DEFAULT; ALTER TABLE high OWNER TO plain;
		  CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (100);
		  INSERT INTO t VALUES (50); GRANT SELECT ON t, t_id_seq TO plain});
	$plain->query(
		q{ALTER TABLE high ADD CHECK (tell()); CREATE INDEX ON high (id) WHERE tell();
		  CREATE STATISTICS told ON (id + tell()::int) FROM high;
		  INSERT INTO high VALUES (2000000000)});

	my $EXCLUDE = 'SET constraint_exclusion = on';
	unlike(told($_, "$EXCLUDE; SELECT seqlocal.health()"),
		qr/running as (?!plain)/, "a partition's code runs as its owner, whoever calls health")
	  for $plain, $admin;
	like(
		told($admin, "$EXCLUDE; SELECT new_value FROM seqlocal.catch_up('public')"),
		qr/\A01000 passing over column public\.high\.id.*\n50\z/,
		"catch_up runs none, and the partition's owner cannot steer it");
	return;
}

sub foreign_table
{
	new_database();
	$admin->query(
		qq{CREATE EXTENSION postgres_fdw; CREATE SEQUENCE s; GRANT ALL ON s TO plain;
		   CREATE SERVER self FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
		       host '${\ $node->host}', port '${\ $node->port}',
		       dbname '${\ $admin->query('SELECT current_database()')}');
		   CREATE USER MAPPING FOR CURRENT_USER SERVER self;
		   GRANT USAGE ON FOREIGN SERVER self TO plain;
		   CREATE TABLE secret AS SELECT 4711 AS id});
	$plain->query(
		q{CREATE FOREIGN TABLE f (id int DEFAULT nextval('s') CHECK (tell()))
		  SERVER self OPTIONS (table_name 'secret')});

	for my $call (q{catch_up('public')}, 'health(scan => true)')
	{
		unlike(
			told($admin, "SET constraint_exclusion = on; SELECT * FROM seqlocal.$call"),
			qr/4711|running as (?!plain)/,
			"$call does not lend the superuser's mapping");
	}
	is(draw($admin, 's'), 1, "and the sequence stays");

	$admin->query(
		qq{CREATE USER MAPPING FOR plain SERVER self OPTIONS (password_required 'false');
		   GRANT SELECT ON secret TO plain});
	is($admin->query(q{SELECT new_value FROM seqlocal.catch_up('public')}),
		4711, "what the owner can read is read");
	is( $admin->query(
			q{BEGIN; SELECT FROM seqlocal.catch_up('public');
			  SELECT count(*) FROM pg_locks WHERE relation = 'f'::regclass; COMMIT}),
		0, "and does not stay locked");

	$plain->query('DROP FOREIGN TABLE f; CREATE DOMAIN told AS int CHECK (tell())');
	$admin->query(
		q{CREATE FOREIGN TABLE f (id told DEFAULT nextval('s'))
		  SERVER self OPTIONS (table_name 'secret')});
	unlike(told($admin, q{SELECT seqlocal.catch_up('public')}),
		qr/running as/, "a superuser's foreign table runs no check of a role's domain");
	return;
}

sub column_without_privilege
{
	new_database();
	$admin->query(
		q{CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t VALUES (4711), (4712);
		  ANALYZE t; GRANT SELECT ON t_id_seq TO plain});
	$plain->query(
		q{SET client_min_messages = log; SET debug_print_plan = on;
		  SET lock_timeout = '10s'});
	$admin->query('BEGIN; LOCK t');
	my $told = told($plain, 'SELECT * FROM seqlocal.health()');

	like($told, qr/not_checked Column public\.t\.id was not read\. Role plain may not read it/,
		"a column that the role may not read is not locked");
	unlike($told, qr/471/, "and health shows nothing of it");
	$admin->query('COMMIT');
	return;
}

sub table_of_a_stranger
{
	new_database();
	$admin->query(
		q{SET ROLE owner; CREATE SEQUENCE s; CREATE TABLE t (id int DEFAULT nextval('s'));
		  INSERT INTO t VALUES (50)});
	$plain->query(
		q{CREATE TABLE mine (id bigint DEFAULT nextval('s'));
		  INSERT INTO mine VALUES (9223372036854775807); GRANT SELECT ON mine TO PUBLIC});

	my $CATCH_UP = q{SELECT new_value FROM seqlocal.catch_up('public')};
	like(
		told($admin, $CATCH_UP),
		qr/\A01000 passing over column public\.mine\.id.*\n50\z/,
		"a stranger's table does not move the sequence");
	$admin->query('GRANT USAGE ON s TO plain');
	like(told($admin, $CATCH_UP), qr/\A01000 [^\n]*\z/, "nor does USAGE allow it");
	unlike(told($admin, 'SELECT cure FROM seqlocal.health()'),
		qr/advance/, "nor does health propose it");

	$plain->query('UPDATE mine SET id = 70');
	is(told($admin, "GRANT UPDATE ON s TO plain; $CATCH_UP"), 70, "UPDATE does");
	return;
}

# The superuser's table holds the row, but a stranger ties it to the sequence.
sub tie_of_a_stranger
{
	new_database();
	$admin->query('CREATE SEQUENCE s');
	$plain->query(
		q{CREATE TABLE p (id int) PARTITION BY RANGE (id); CREATE DOMAIN d AS int});
	$admin->query(
		'CREATE TABLE leaf PARTITION OF p DEFAULT; CREATE TABLE u (id d);
		 INSERT INTO u VALUES (4711)');
	$plain->query(
		q{ALTER TABLE ONLY p ALTER id SET DEFAULT nextval('s'); INSERT INTO p VALUES (4711);
		  ALTER DOMAIN d SET DEFAULT nextval('s')});
	is($admin->query(q{SELECT * FROM seqlocal.catch_up('public')}),
		q{}, "the owner of a parent or a domain cannot steer catch_up");
	return;
}

partition_of_another_role();
foreign_table();
column_without_privilege();
table_of_a_stranger();
tie_of_a_stranger();

my $OPEN = 'ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO plain, PUBLIC';
my $UPDATE = 'ALTER EXTENSION seqlocal UPDATE';

sub is_closed
{
	is($plain->attempt("CREATE FUNCTION $_.f() RETURNS int RETURN 1")->{state},
		'42501', "$title: default privileges do not leave schema $_ open")
	  for qw(seqlocal seqlocal_internal);
	return;
}

new_database(q{}, $OPEN);
is_closed();

$admin->script('DROP EXTENSION seqlocal', 'CREATE DOMAIN seqlocal.d AS int; ALTER DOMAIN seqlocal.d OWNER TO plain');
is($admin->attempt('CREATE EXTENSION seqlocal')->{state}, '42P15', 'a fresh install refuses a planted object');

new_database('1.1', $OPEN);
$admin->query('CREATE SEQUENCE s USING seqlocal; PREPARE echo (bigint) AS SELECT $1');
$plain->query(
	q{CREATE FUNCTION seqlocal.sequence_position(oid, OUT last_value bigint,
	                                             OUT is_called boolean)
	  LANGUAGE sql AS 'SELECT 1::bigint, public.tell()';
	  CREATE FUNCTION seqlocal.routed_argument(int, bigint) RETURNS bigint
	  LANGUAGE sql AS 'SELECT public.tell()::int - 1'});
is(told($admin, q{EXECUTE echo(nextval('s'))}), 1, "$title: EXECUTE calls no overload");

$admin->query('REVOKE CREATE ON SCHEMA seqlocal FROM PUBLIC');
is($admin->attempt($UPDATE)->{state}, '42P15', 'the update refuses planted objects');
$plain->query('DROP FUNCTION seqlocal.sequence_position(oid)');
$admin->query(
	'ALTER FUNCTION seqlocal.routed_argument(int, bigint) OWNER TO pg_database_owner');
is($admin->attempt($UPDATE)->{state}, '42P15', q{also a predefined role's});
$admin->query('DROP FUNCTION seqlocal.routed_argument(int, bigint)');
$admin->query($UPDATE);
$title = 'updated';
is_closed();

new_database('1.1');
$admin->query('CREATE SCHEMA seqlocal_internal AUTHORIZATION plain');
$plain->query(
	q{CREATE FUNCTION seqlocal_internal.routed_nextval(regclass) RETURNS bigint
	  LANGUAGE sql AS 'SELECT 0'});
is($admin->query(q{CREATE SEQUENCE s USING ordered; SELECT nextval('s'); SELECT log_cnt < 0 FROM s}),
	"1\nt", 'a role cannot pose as the internal schema');
is($admin->attempt($UPDATE)->{state}, '42P15', 'and the update does not adopt it');
$plain->query('DROP FUNCTION seqlocal_internal.routed_nextval');
$admin->query($UPDATE);
is_closed();

# The reference lists what is public.
my $reference = join q{}, map { slurp_file($_) } glob 'docs/*.md';
is_deeply(
	[
		grep { $reference !~ /\bseqlocal\.$_\b/ } split /\n/, $admin->query(
			q{SELECT proname FROM pg_proc
			  WHERE pronamespace = 'seqlocal'::regnamespace AND proname !~ '_handler$'})
	],
	[],
	'schema seqlocal has only handlers and documented functions');

done_testing();
