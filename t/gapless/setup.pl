# A set-up is refused if it could not be checked, follows its names, and keeps each
# tenant's counts to itself.  All that holds without preloading too.

use strict;
use warnings;

use HealthReport qw(new_schema);
use List::Util qw(pairs);
use PostgreSQL::Test::Utils qw(run_command);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $TABLE = 'CREATE TABLE t (n int, tenant int DEFAULT 1, k int UNIQUE); CREATE SEQUENCE s USING gapless;';
my $TRIGGER = 'CREATE TRIGGER %s FOR EACH ROW EXECUTE FUNCTION seqlocal.number_rows(%s);';
my $USUAL = sprintf $TRIGGER, 'x BEFORE INSERT ON t', 's, n, tenant';
my $FOREIGN = 'CREATE FOREIGN DATA WRAPPER w; CREATE SERVER far FOREIGN DATA WRAPPER w;';
my %nodes = (preloaded => start_node('preloaded'), plain => start_node('plain', preload => q{}));

for my $name (sort keys %nodes)
{
	my $node = $nodes{$name};
	my $admin = connect_to($node, session_preload_libraries => 'seqlocal');
	my $schema;

	# Each statement gets a new session, which on a plain server lacks the library.
	my $alone = sub {
		my ($sql, %parameters) = @_;
		my $session = connect_to($node, search_path => $schema, %parameters);
		my $result = $session->attempt($sql);

		$session->quit;
		return $result->{state} || join q{ }, map { @{$_} } @{ $result->{rows} };
	};

	# command => [its error, what comes before it]
	for my $case (
		pairs
		sprintf($TRIGGER, 'x AFTER INSERT ON t', 's, n') => ['39P01'],
		sprintf($TRIGGER, 'x BEFORE DELETE ON t', 's, n') => ['39P01'],
		sprintf($TRIGGER, 'x BEFORE INSERT ON t', 's, n') =~ s/EACH ROW/EACH STATEMENT/r => ['39P01'],
		sprintf($TRIGGER, 'x BEFORE INSERT ON t', 's') => ['22023'],
		sprintf($TRIGGER, 'x BEFORE INSERT ON t', 'none, n') => ['42P01'],
		sprintf($TRIGGER, 'x BEFORE INSERT ON t', 't, n') => ['42809'],
		sprintf($TRIGGER, 'x BEFORE INSERT ON t', 's, n, none') => ['42703'],
		sprintf($TRIGGER, 'x BEFORE INSERT ON t', 's, tenant') => ['42P17'],
		sprintf($TRIGGER, 'y BEFORE UPDATE ON t', 's, n, k') => [ '0A000', $USUAL ],
		sprintf($TRIGGER, 'y BEFORE INSERT ON t', 'other, n') => [ '0A000', "$USUAL CREATE SEQUENCE other USING gapless" ],
		'ALTER TABLE t ALTER n SET DEFAULT 0' => [ '42P17', $USUAL ],
		'ALTER TABLE t ALTER tenant TYPE float8' => [ '0A000', $USUAL ],
		'ALTER TABLE t DROP tenant CASCADE' => [ '2BP01', $USUAL ],
		$FOREIGN . 'CREATE FOREIGN TABLE f (n int) SERVER far;' . sprintf($TRIGGER, 'x BEFORE INSERT ON f', 's, n') => ['0A000'])
	{
		$schema = new_schema($admin, $TABLE . ($case->value->[1] // q{}));
		is($alone->($case->key), $case->value->[0], "$name: " . $case->key);
	}

	for my $numbering ($USUAL, q{DROP SEQUENCE s; SELECT seqlocal.add_numbering('t', 'n', '{tenant}', allow_delete => true)})
	{
		my $sequence = $numbering eq $USUAL ? 's' : 't_n_seq';

		$schema = new_schema($admin, $TABLE);
		$alone->($numbering);
		is( join(q{}, map { $alone->($_) } 'INSERT INTO t (k) VALUES (1), (2), (1) ON CONFLICT DO NOTHING',
				'DELETE FROM t WHERE n = 2',
				'ALTER TABLE t RENAME tenant TO "a tenant"; INSERT INTO t DEFAULT VALUES RETURNING n',
				'ALTER TABLE t RENAME n TO tenant',
				'ALTER TABLE t ALTER "a tenant" TYPE bigint',
				"ALTER SEQUENCE $sequence RENAME TO z",
				"CREATE SCHEMA ${schema}_a; ALTER TABLE t SET SCHEMA ${schema}_a",
				"ALTER SCHEMA $schema RENAME TO ${schema}_b",
				"INSERT INTO ${schema}_a.t DEFAULT VALUES RETURNING tenant",
				"DELETE FROM ${schema}_a.t WHERE tenant = 4"),
			'34', "$name, $sequence: inserts go on after each rename");

		$admin->query("CREATE DATABASE $schema");
		$node->safe_psql($schema,
			'SET client_min_messages = error; CREATE EXTENSION seqlocal;'
			  . (run_command([ 'pg_dump', '--inserts', "--schema=${schema}_*", $node->connstr('postgres') ]))[0]);
		is($alone->("INSERT INTO ${schema}_a.t DEFAULT VALUES RETURNING tenant", database => $schema),
			5, "$name, $sequence: and after a dump");
	}

	$schema = new_schema(
		$admin, q{CREATE TABLE t (n int, k int DEFAULT 1); CREATE FUNCTION is_final(int) RETURNS bool RETURN true;
		SELECT seqlocal.add_numbering('t', 'n', '{k}', 'is_final(k)'); INSERT INTO t DEFAULT VALUES});
	is($alone->($_->key), $_->value, "$name, add_numbering: " . $_->key)
	  for pairs 'DROP FUNCTION is_final CASCADE' => '2BP01', 'CREATE TABLE child () INHERITS (t)' => '0A000',
	  'ALTER SEQUENCE t_n_seq CYCLE' => '22023', 'ALTER TABLE t SET UNLOGGED' => '22023',
	  'ALTER SEQUENCE t_n_seq SET UNLOGGED' => '22023',
	  'ALTER SEQUENCE t_n_seq OWNED BY NONE' => '55000', 'ALTER SEQUENCE t_n_seq OWNED BY t.k' => '55000',
	  'SELECT seqlocal.status(); ALTER SEQUENCE t_n_seq SET ACCESS METHOD builtin' => '42809',
	  'TRUNCATE t; INSERT INTO t DEFAULT VALUES RETURNING n' => 2,
	  'TRUNCATE t RESTART IDENTITY; INSERT INTO t DEFAULT VALUES RETURNING n' => 1,
	  'ALTER SEQUENCE t_n_seq MAXVALUE 99; ALTER SEQUENCE t_n_seq RENAME TO z; ALTER SEQUENCE z RENAME TO t_n_seq;'
	  . 'TRUNCATE t; INSERT INTO t DEFAULT VALUES RETURNING n' => 2,
	  q{TRUNCATE t; LOAD 'seqlocal'; ALTER SEQUENCE t_n_seq RESTART; INSERT INTO t DEFAULT VALUES RETURNING n} => 1,
	  q{CREATE FUNCTION seed() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO t DEFAULT VALUES; RETURN NULL; END';}
	  . 'CREATE TRIGGER a AFTER TRUNCATE ON t EXECUTE FUNCTION seed(); TRUNCATE t RESTART IDENTITY; SELECT n FROM t' => 1,
	  "GRANT ALL ON ALL TABLES IN SCHEMA $schema TO PUBLIC; SELECT has_table_privilege('public', 't_n_seq_sl_counters', 'UPDATE')" => 'f',
	  'DROP TRIGGER "~n_number" ON t' => q{};

	$admin->query('CREATE SEQUENCE loose USING gapless');
	is($alone->('ALTER SEQUENCE loose CYCLE'), '22023', "$name: a sequence without a trigger is checked there too");

	$admin->query('CREATE ROLE tenant LOGIN; CREATE ROLE monitor LOGIN IN ROLE pg_monitor');
	$admin->query("GRANT UPDATE ON t_n_seq_sl_counters TO monitor; GRANT ALL ON SCHEMA $schema TO tenant");
	is( $alone->(
			q{SELECT FROM seqlocal_internal.follow_command('GRANT'); SELECT has_table_privilege('monitor', 't_n_seq_sl_counters', 'UPDATE')},
			user => 'tenant'),
		't', "$name: a stranger revokes nothing");
	$schema = new_schema($admin, "$TABLE $USUAL INSERT INTO t (tenant) SELECT 2 FROM generate_series(1, 777);");
	$alone->(
		"GRANT ALL ON SCHEMA $schema TO tenant; GRANT ALL ON ALL TABLES IN SCHEMA $schema TO tenant;
		 GRANT ALL ON SEQUENCE s TO tenant; CREATE POLICY own ON t USING (tenant = 1)");
	$alone->('ALTER TABLE t ENABLE ROW LEVEL SECURITY');
	for my $case (
		pairs
		'INSERT INTO t DEFAULT VALUES RETURNING n' => 1,
		'INSERT INTO t (tenant) VALUES (2)' => '42501',
		'TABLE seqlocal.counters' => q{},
		'TABLE s_sl_counters' => q{},
		q{SELECT seqlocal.audit('s')} => '42501',
		q{SELECT seqlocal.next_in('s', '2')} => '42501',
		q{SELECT seqlocal.advance('s', 0, '2')} => '42501',
		q{SELECT seqlocal.restart_scope('s', '2')} => '42501',
		q{SELECT values_left FROM seqlocal.metrics WHERE sequence = 's'::regclass} => q{},
		q{SELECT DISTINCT problem FROM seqlocal.health(current_schema::regnamespace, true) ORDER BY 1} =>
		'missing_index not_checked',
		map {
			"CREATE $_ TABLE mine (n int, tenant int);" . ($USUAL =~ s/ON t/ON mine/r)
			  . 'INSERT INTO mine VALUES (NULL, 2) RETURNING n' => '42501'
		} 'TEMP', q{})
	{
		$admin->query('REVOKE UPDATE ON SEQUENCE s FROM tenant') if $case->key =~ /mine/;
		is($alone->($case->key, user => 'tenant'), $case->value, "$name, under row security: " . $case->key);
	}

	# Anybody can pose as a restore.
	$admin->query('REVOKE ALL ON SEQUENCE s FROM tenant');
	is( $alone->(
			"SET check_function_bodies = off; CREATE TABLE mine (n int, tenant int);" . $USUAL =~ s/ON t/ON mine/r
			  . q{SELECT count(*) FROM pg_depend WHERE refobjid = 's'::regclass AND classid = 'pg_trigger'::regclass},
			user => 'tenant'),
		1, "$name: a role without USAGE ties no trigger");
	is($alone->(qq{SELECT values_left FROM seqlocal.metrics WHERE sequence::text = '$schema.s'}, user => 'monitor'),
		2**31 - 778, "$name: a monitor still sees the fullest scope");

	my @steps = ('ALTER TABLE p ENABLE ROW LEVEL SECURITY', 'ALTER TABLE p ATTACH PARTITION t DEFAULT');
	for my $order ([@steps], [ reverse @steps ])
	{
		$schema = new_schema($admin, "$TABLE $USUAL INSERT INTO t DEFAULT VALUES; CREATE TABLE p (LIKE t) PARTITION BY LIST (k)");
		$alone->($_) for "GRANT USAGE ON SCHEMA $schema TO tenant; GRANT SELECT ON p, s, s_sl_counters TO tenant", @{$order};
		is($alone->('TABLE s_sl_counters; SELECT 0 FROM seqlocal.counters', user => 'tenant'),
			q{}, "$name: a parent's row security counts, after $order->[1]");
	}

	$schema = new_schema($admin, "$TABLE $USUAL INSERT INTO t DEFAULT VALUES; ALTER TABLE t OWNER TO tenant; ALTER SEQUENCE s OWNER TO tenant");
	$alone->("GRANT USAGE ON SCHEMA $schema TO tenant; ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY");
	is($alone->('TABLE s_sl_counters; SELECT 0 FROM seqlocal.counters', user => 'tenant'), q{}, "$name: FORCE holds for the owner");
}

my $session = connect_to($nodes{preloaded});
my $PARENT = "$FOREIGN CREATE TABLE p (n int, k int) PARTITION BY LIST (k); CREATE SEQUENCE s USING gapless;";
my $PARTITION = 'CREATE FOREIGN TABLE f PARTITION OF p DEFAULT SERVER far';
my $DEFAULT = q{ALTER TABLE p ALTER n SET DEFAULT nextval('s');};

is($session->attempt("$PARENT $_ $PARTITION")->{state}, '0A000', "a foreign partition, after $_")
  for $DEFAULT, sprintf $TRIGGER, 'x BEFORE INSERT ON p', 's, n';
my $result = $session->attempt("SET LOCAL check_function_bodies = off; $PARENT $DEFAULT $PARTITION");
like("$result->{state}@{ $result->{notices} }", qr/\A0A000 the numbers .* cannot be checked/, 'a restore only warns');
is($session->attempt(q{SELECT nextval('s')})->{state}, '0A000', 'and the draw is refused');

$session = connect_to($nodes{plain}, session_preload_libraries => 'seqlocal');
$session->query(q{CREATE TABLE r (n int GENERATED ALWAYS AS IDENTITY); CREATE SEQUENCE s USING gapless});
for my $sql (
	'ALTER SEQUENCE r_n_seq SET ACCESS METHOD gapless',
	q{ALTER TABLE r ADD m int DEFAULT nextval('s')},
	'SET LOCAL seqlocal.default_access_method = gapless; CREATE TABLE q (n serial)',
	'SET LOCAL seqlocal.default_access_method = gapless; CREATE TABLE q (n int GENERATED ALWAYS AS IDENTITY)')
{
	like(($nodes{plain}->psql('postgres', "LOAD 'seqlocal'; BEGIN; $sql"))[2],
		qr/ERROR: .* unless seqlocal is preloaded.*shared_preload_libraries.*add_numbering/s, "without preloading: $sql");
}

done_testing();
