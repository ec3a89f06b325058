# On Citus, each feature is right on every node, or it refuses and says why.

use strict;
use warnings;

use HealthReport qw(new_schema healthy cured finds);
use List::Util qw(pairs);
use Manual qw(examples);
use Neighbours
  qw(require_extension citus_cluster citus_node add_worker refused clock_floor);
use PostgreSQL::Test::Utils qw(run_command);
use SeqlocalDraws qw(connect_to);
use Test::More;

require_extension('citus');

my @nodes = citus_cluster();
my @sessions = map { connect_to($_) } @nodes;
my ($coordinator, $worker) = @sessions;

# A sequence's method on each node
sub methods_of
{
	my ($sequence) = @_;

	return join q{ }, map {
		$_->query(
			"SELECT access_method FROM seqlocal.sequences WHERE sequence = '$sequence'::regclass"
		)
	} @sessions;
}

sub everywhere
{
	my ($method) = @_;

	return join q{ }, ($method) x @sessions;
}

# Each way to insert the rows whose k is the given number
my @INSERTS = (
	'one row' => sub { "INSERT INTO $_[0] (k) VALUES ($_[1])" },
	'several rows' =>
	  sub { "INSERT INTO $_[0] (id, k) VALUES (DEFAULT, $_[1]), (DEFAULT, $_[1])" },
	'a query' => sub { "INSERT INTO $_[0] (k) SELECT $_[1] FROM generate_series(1, 3)" },
	'a distributed query' => sub { "INSERT INTO $_[0] (k) SELECT $_[1] FROM source" },
	'WITH' => sub {
		"WITH w AS (INSERT INTO $_[0] (k) VALUES ($_[1]) RETURNING id) SELECT count(*) FROM w";
	},
	'an upsert' => sub { "INSERT INTO $_[0] (k) VALUES ($_[1]) ON CONFLICT DO NOTHING" },
	'a generic plan' => sub {
		"PREPARE p AS INSERT INTO $_[0] (k) VALUES (\$1); SET LOCAL plan_cache_mode = force_generic_plan;
		 EXECUTE p($_[1]); EXECUTE p($_[1]); DEALLOCATE p";
	},
	'a function' => sub { "DO 'BEGIN INSERT INTO $_[0] (k) VALUES ($_[1]); END'" },
	'a parameter' => sub { ("INSERT INTO $_[0] (k) VALUES ($_[1])", extended => 1) },
	'COPY' => sub { ("COPY $_[0] (k) FROM STDIN", copy => "$_[1]\n$_[1]\n") });

my $key = 0;

# Tests that all ids which a node draws are its own, and follow the clock.
sub draws_right
{
	my ($number, $table) = @_;
	my $session = $sessions[ $number - 1 ];

	for my $insert (pairs @INSERTS)
	{
		my $floor = clock_floor($session);
		my $result = $session->attempt($insert->value->($table, ++$key));

		is( $result->{state} . $coordinator->query(
				"SELECT DISTINCT seqlocal.snowflake_node(id), id >= $floor FROM $table WHERE k = $key"
			),
			"$number|t",
			"$table, node $number: " . $insert->key) or diag($result->{message});
	}
	return;
}

$coordinator->script(
	q{CREATE TABLE source (k int)},
	q{SELECT create_distributed_table('source', 'k')},
	q{INSERT INTO source VALUES (1), (2), (3)},
	q{CREATE TABLE serial (id bigserial, k int)},
	q{ALTER SEQUENCE serial_id_seq SET ACCESS METHOD snowflake},
	q{SELECT create_distributed_table('serial', 'k')},
	q{CREATE TABLE identity (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, k int);
	  ALTER SEQUENCE identity_id_seq SET ACCESS METHOD snowflake;
	  SELECT create_distributed_table('identity', 'id')},
	q{CREATE TABLE reference (id bigserial PRIMARY KEY, k int)},
	q{SELECT create_reference_table('reference')},
	q{ALTER SEQUENCE reference_id_seq SET ACCESS METHOD snowflake});

my @TABLES = qw(serial identity reference);

for my $table (@TABLES)
{
	is(methods_of("${table}_id_seq"), everywhere('snowflake'), "$table: every node has the method");
	draws_right($_, $table) for 1, 2;
}
healthy($_, 'nothing is wrong on any node') for @sessions;

sub set_node_id
{
	my ($node, $id) = @_;

	$node->append_conf('postgresql.conf', "seqlocal.node_id = '$id'");
	$node->reload;
	$node->poll_query_until('postgres', "SELECT current_setting('seqlocal.node_id') = '$id'")
	  or BAIL_OUT('the node id did not change');
	return;
}

# Nodes that join later
{
	my $late = citus_node('late', '02');

	refused($coordinator->attempt(add_worker($late)),
		'55000', qr/Node id 2 is set on/, 'a node with the id of another');
	set_node_id($late, q{});
	refused($coordinator->attempt(add_worker($late)), '55000', qr/needs a node id/, 'or with none');
	set_node_id($late, 4);
	$coordinator->query(add_worker($late));
	push @nodes, $late;
	push @sessions, connect_to($late);
	for my $table (@TABLES)
	{
		is(methods_of("${table}_id_seq"), everywhere('snowflake'), "$table: so has a later node");
		draws_right(4, $table);
	}

	refused($coordinator->attempt('ALTER DATABASE postgres SET seqlocal.node_id = 7'),
		'0A000', qr/every node the same/, 'an id for the database');
	set_node_id($late, 1);
	is( $coordinator->query(q{SELECT DISTINCT problem, detail ~ 'the coordinator' FROM seqlocal.health()}),
		'nodes_disagree|t', 'health finds an id that was changed afterwards');

	$nodes[0]->append_conf('postgresql.auto.conf', 'no_such_setting = 1');
	is($coordinator->query(q{SET LOCAL seqlocal.node_id = 50; SELECT bool_or(problem = 'nodes_disagree') FROM seqlocal.health()}),
		't', 'whatever id the session that asks has');
	$nodes[0]->adjust_conf('postgresql.auto.conf', 'no_such_setting', undef);

	my $table = 'CREATE TABLE u (id bigserial); ALTER SEQUENCE u_id_seq SET ACCESS METHOD snowflake';
	my $distribute = q{create_distributed_table('u', 'id')};

	$coordinator->query(
		"CREATE ROLE web; CREATE FUNCTION provide() RETURNS void LANGUAGE plpgsql SECURITY DEFINER
		AS \$\$ BEGIN $table; PERFORM $distribute; END \$\$");
	refused($coordinator->attempt($_->value), '55000', qr/Node id 1 is set on/, $_->key)
	  for pairs
	  'a role that cannot log in' => 'SET LOCAL ROLE web; SELECT provide()',
	  q{a dump's label} => "$table; SECURITY LABEL FOR seqlocal ON COLUMN u.id IS 'snowflake'; SELECT $distribute";

	# The session still has its own connection, over which the method would travel.
	$coordinator->query('CREATE TABLE v (id bigserial)');
	$coordinator->query(q{SELECT create_distributed_table('v', 'id')});

	my $rules = $late->data_dir . '/pg_hba.conf';
	my $offset = -s $late->logfile;

	rename $rules, "$rules.saved" or BAIL_OUT("rename: $!");
	$late->append_conf('pg_hba.conf', 'local all all reject');
	$late->reload;
	$late->wait_for_log(qr/received SIGHUP/, $offset);
	refused($coordinator->attempt('ALTER SEQUENCE v_id_seq SET ACCESS METHOD snowflake'),
		'55000', qr/did not say which id/, 'a node that does not answer');
	rename "$rules.saved", $rules or BAIL_OUT("rename: $!");
	set_node_id($late, 4);

	$late->safe_psql('template1', 'ALTER ROLE web SET seqlocal.node_id = 2');
	refused($coordinator->attempt('ALTER SEQUENCE v_id_seq SET ACCESS METHOD snowflake'),
		'55000', qr/Node id 2 is set on/, q{a role's own id});
	$late->safe_psql('template1', 'ALTER ROLE web RESET ALL');
}

# Nodes that are down do not keep one from being replaced.
{
	my $result = $coordinator->attempt(
		sprintf q{BEGIN; SELECT citus_update_node(nodeid, nodename, 1) FROM pg_dist_node WHERE nodeport = %d; COMMIT},
		$nodes[3]->port);

	is($result->{state}, q{}, 'a node may move to where nothing answers');
	is($coordinator->query('SELECT DISTINCT problem FROM seqlocal.health()'), 'not_checked', 'health says so');
	$coordinator->query(
		sprintf q{SELECT citus_update_node(nodeid, nodename, %d) FROM pg_dist_node WHERE nodeport = 1}, $nodes[3]->port);
	$coordinator->query('SELECT start_metadata_sync_to_all_nodes()');
}

# Nothing but the coordinator's sequence decides the method.
{
	my $schema = new_schema($coordinator, 'CREATE TABLE t (id bigserial, narrow serial, k int)');
	my $label = "SECURITY LABEL FOR seqlocal ON COLUMN $schema.t.id IS 'snowflake'";
	my $switch = 'ALTER SEQUENCE t_id_seq SET ACCESS METHOD';

	$nodes[1]->append_conf('postgresql.conf', 'seqlocal.default_access_method = snowflake');
	set_node_id($nodes[1], '002');
	$coordinator = $sessions[0] = connect_to($nodes[0], search_path => $schema);
	$coordinator->query(q{SELECT create_distributed_table('t', 'k')});
	is($worker->query("INSERT INTO $schema.t (narrow, k) VALUES (0, 1) RETURNING id"),
		(1 << 48) + 1, q{not a worker's default});
	refused($worker->attempt($label), '0A000', qr/on a worker/, 'nor a label that is set there');
	$coordinator->query($label);
	is(methods_of("$schema.t_id_seq"), everywhere('builtin'), 'or on the coordinator');

	$coordinator->script('SET citus.enable_alter_role_propagation = off', "$switch ordered");
	is(methods_of("$schema.t_id_seq"), everywhere('ordered'), 'it travels whatever is set for roles');
	$coordinator->script('SET citus.enable_ddl_propagation = off', "$switch seqlocal", 'RESET ALL');
	cured($coordinator, 't_id_seq nodes_disagree', qr/may not have its method/, 'a switch that was not sent');
	is(methods_of("$schema.t_id_seq"), everywhere('seqlocal'), 'the cure sends it');

	$coordinator->script(
		"CREATE ROLE app LOGIN; CREATE ROLE no_login; GRANT ALL ON SCHEMA $schema TO app",
		qq{CREATE FUNCTION provision() RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = $schema AS \$\$
		BEGIN
		    CREATE TABLE u (id bigserial);
		    ALTER TABLE u OWNER TO no_login;
		    ALTER SEQUENCE u_id_seq SET ACCESS METHOD snowflake;
		    PERFORM create_distributed_table('u', 'id');
		END \$\$});
	connect_to($nodes[0], user => 'app')->query("SELECT $schema.provision()");
	is(methods_of("$schema.u_id_seq"), everywhere('snowflake'), 'a SECURITY DEFINER function');
	$coordinator->query(
		q{BEGIN; SET ROLE app; CREATE TABLE w (id bigserial); ALTER SEQUENCE w_id_seq SET ACCESS METHOD ordered;
		SELECT create_distributed_table('w', 'id'); RESET ROLE; CREATE TEMP TABLE other (); COMMIT});
	is(methods_of("$schema.w_id_seq"), everywhere('ordered'), 'a role that is reset before the commit');

	is( $coordinator->attempt(
			'BEGIN; ALTER SEQUENCE w_id_seq SET ACCESS METHOD seqlocal; SET TRANSACTION READ ONLY; COMMIT')->{state}
		  . methods_of("$schema.w_id_seq"),
		everywhere('seqlocal'), 'a transaction that has turned read-only');

	$coordinator->script('CREATE SEQUENCE own; ALTER SEQUENCE own OWNER TO app',
		q{ALTER TABLE u ADD n bigint DEFAULT nextval('own')});
	refused(connect_to($nodes[0], user => 'app')->attempt("ALTER SEQUENCE $schema.own SET ACCESS METHOD ordered"),
		'42501', qr/owner of table u/, q{a sequence in another role's table});
}

# Functions that draw
{
	my $schema = new_schema($coordinator, q{CREATE TABLE t (id bigserial, k int); CREATE SEQUENCE loose});

	$coordinator->script(
		qq{CREATE FUNCTION next_id() RETURNS bigint LANGUAGE sql AS 'SELECT nextval(''$schema.t_id_seq'')'},
		q{CREATE FUNCTION loose_id() RETURNS bigint LANGUAGE sql RETURN nextval('loose')},
		q{SELECT create_distributed_table('t', 'k')},
		'ALTER SEQUENCE t_id_seq SET ACCESS METHOD snowflake');

	my $floor = clock_floor($coordinator);

	is($coordinator->query("INSERT INTO t VALUES (next_id(), 1) RETURNING id >= $floor"), 't', 'an inlined function');
	refused($coordinator->attempt('ALTER SEQUENCE loose SET ACCESS METHOD snowflake'),
		'0A000', qr/no column of a Citus table/, 'copies that no label can reach');
	$coordinator->script('CREATE SEQUENCE later USING snowflake',
		q{CREATE FUNCTION later_id() RETURNS bigint LANGUAGE sql RETURN nextval('later')});

	local $HealthReport::WHERE = q{problem <> 'not_checked'};
	finds($coordinator, 'later nodes_disagree', qr/no column of a Citus table/, 'copies that came later');
	$coordinator->query(q{CREATE TABLE here (id bigint DEFAULT nextval('later'))});
	finds($coordinator, 'later nodes_disagree', qr/no column of a Citus table/, 'beside a local column too');
	$coordinator->query('DROP SEQUENCE later CASCADE');

	$coordinator->script('CREATE SEQUENCE owned; ALTER TABLE t ADD n bigint', 'ALTER SEQUENCE owned OWNED BY t.n');
	refused($coordinator->attempt('ALTER SEQUENCE owned SET ACCESS METHOD snowflake'),
		'0A000', qr/no sequence on this worker/, 'a tie that only the coordinator has');

	$coordinator->script(q{ALTER TABLE t ADD old bigint; CREATE SEQUENCE new}, q{ALTER TABLE t ALTER old SET DEFAULT nextval('new')},
		'CREATE SEQUENCE old', 'ALTER SEQUENCE old OWNED BY t.old');
	refused($coordinator->attempt('ALTER SEQUENCE old SET ACCESS METHOD snowflake'),
		'0A000', qr/no column of a Citus table/, 'a column whose default has another sequence');

	my $node = sprintf q{'%s', %d}, $nodes[2]->host, $nodes[2]->port;

	$coordinator->query("SELECT stop_metadata_sync_to_node($node)");
	refused($coordinator->attempt('ALTER SEQUENCE t_id_seq SET ACCESS METHOD ordered'),
		'55000', qr/no metadata/, 'a worker that has only shards');
	$coordinator->query("SELECT start_metadata_sync_to_node($node)");
}

# A worker's position, through partitions and changes of method
{
	my $schema = new_schema($coordinator,
		'CREATE TABLE t (id bigserial, k int) PARTITION BY LIST (k); CREATE TABLE t1 PARTITION OF t DEFAULT');
	my $switch = 'ALTER SEQUENCE t_id_seq SET ACCESS METHOD';

	$coordinator->script(q{SELECT create_distributed_table('t', 'id')}, "$switch snowflake");

	my $ahead = $worker->query("SELECT setval('$schema.t_id_seq', seqlocal.snowflake_floor(now() + '1 day'))");

	refused($coordinator->attempt("$switch ordered"), '55000', qr/ahead of the clock/, 'ids of the future');
	$coordinator->script('SET citus.metadata_sync_mode = nontransactional',
		'SELECT start_metadata_sync_to_all_nodes()', 'RESET citus.metadata_sync_mode');
	is($worker->query("SELECT nextval('$schema.t_id_seq')"), $ahead + 1024, 'outlast the sending of partitions');
	$worker->query("SELECT setval('$schema.t_id_seq', 1::bigint << 49)");
}

# Switching, and switching back
{
	my $schema = new_schema($coordinator, 'CREATE TABLE t (id bigserial, k int)');
	my $insert = "INSERT INTO $schema.t (k) VALUES (1) RETURNING id";

	$coordinator->query(q{SELECT create_distributed_table('t', 'k')});
	is($coordinator->query(q{SELECT count(*) FROM pg_seclabel WHERE objoid = 't'::regclass}),
		0, 'a builtin sequence takes no label');
	$coordinator->query(qq{SELECT seqlocal.set_schema_access_method('$schema', 'ordered')});
	is(methods_of("$schema.t_id_seq"), everywhere('ordered'), 'the switch of a schema');

	my $first = $worker->query($insert);

	is($first, (1 << 48) + 1, 'a worker keeps to its range');
	is($coordinator->query($insert), 1, 'and so does the coordinator');
	is( $_->query("SELECT served FROM seqlocal.stats WHERE sequence = '$schema.t_id_seq'::regclass"),
		1, 'the method has drawn') for $coordinator, $worker;
	healthy($coordinator, q{a worker's ids are not in the coordinator's way});
	is($coordinator->query("SELECT * FROM seqlocal.catch_up('$schema')"), q{}, 'nor do they move it');
	is( $coordinator->query(q{SELECT values_left FROM seqlocal.metrics WHERE sequence = 't_id_seq'::regclass}),
		(1 << 48) - 1, q{its values end where the workers' begin});

	$coordinator->query('INSERT INTO t VALUES (50, 2), (' . ($first + 70) . ', 3)');
	finds($coordinator, 't_id_seq behind_column', qr/holds 50\./, 'rows on the workers');
	is($coordinator->query("SELECT new_value FROM seqlocal.catch_up('$schema')"), 50, 'catch_up');
	is($worker->query("SELECT new_value FROM seqlocal.catch_up('$schema')"),
		$first + 70, 'and on a worker, for its own range');

	$coordinator->query('BEGIN; ALTER SEQUENCE t_id_seq SET ACCESS METHOD snowflake; ROLLBACK');
	is(methods_of("$schema.t_id_seq"), everywhere('ordered'), 'a switch that rolls back');
	refused($worker->attempt("ALTER SEQUENCE $schema.t_id_seq SET ACCESS METHOD seqlocal"),
		'0A000', qr/on a worker/, 'a switch of one node');
	$coordinator->script(map { "ALTER SEQUENCE t_id_seq SET ACCESS METHOD $_" } qw(snowflake builtin));
	is(methods_of("$schema.t_id_seq"), everywhere('builtin'), 'back to builtin');
	$coordinator->query(sprintf q{SELECT start_metadata_sync_to_node('%s', %d)},
		$nodes[1]->host, $nodes[1]->port);
	is($worker->query($insert), $first + 71, 'a worker is back where it left its range, and is not restarted');
	draws_right(2, 'public.identity');

	$coordinator->script('ALTER SEQUENCE t_id_seq SET ACCESS METHOD ordered', q{SELECT undistribute_table('t')},
		'ALTER SEQUENCE t_id_seq SET ACCESS METHOD builtin', q{SELECT create_reference_table('t')});
	is(methods_of("$schema.t_id_seq"), everywhere('builtin'), 'a switch while the table was local');

	# This is how an earlier release has left a cluster.
	$coordinator->script('ALTER SEQUENCE t_id_seq SET ACCESS METHOD ordered',
		q{DELETE FROM pg_seclabel WHERE objoid = 't'::regclass});
	cured($coordinator, 't_id_seq nodes_disagree', qr/may not have its method/, 'an untold method');
}

# The tools give no all-clear that they cannot vouch for, and no cure that Citus refuses.
{
	my $schema = new_schema($coordinator, 'CREATE TABLE t (id bigserial); ALTER TABLE t OWNER TO app');
	my $metrics = q{SELECT values_left FROM seqlocal.metrics WHERE sequence = 't_id_seq'::regclass};

	$coordinator->script(
		"GRANT USAGE ON SCHEMA $schema TO app", q{SELECT create_distributed_table('t', 'id')},
		'INSERT INTO t VALUES (5)', 'ALTER TABLE t ENABLE ROW LEVEL SECURITY');
	finds($coordinator, 't_id_seq behind_column', qr/holds 5\./, 'row security that spares the owner');
	$coordinator->query('ALTER TABLE t FORCE ROW LEVEL SECURITY');
	finds($coordinator, 't_id_seq not_checked', qr/forced on its owner/, 'and that does not');
	$coordinator->script('ALTER TABLE t DISABLE ROW LEVEL SECURITY', 'BEGIN ISOLATION LEVEL REPEATABLE READ');
	finds($coordinator, 't_id_seq not_checked', qr/only in READ COMMITTED/, 'a snapshot that workers would keep');
	$coordinator->query('COMMIT');

	$coordinator->query(q{SELECT setval('t_id_seq', (2::bigint << 48) + 7)});
	is($coordinator->query($metrics), 0, q{a coordinator in a worker's range has no values left});
	{
		local $HealthReport::WHERE = q{problem <> 'nearly_exhausted'};
		finds($coordinator, 't_id_seq nodes_disagree', qr/range of group 2,/, 'and health says why');
	}
	$coordinator->query(q{SELECT setval('t_id_seq', 100::bigint << 48)});
	healthy($coordinator, 'beyond all ranges it has room');

	$coordinator->script('ALTER SEQUENCE t_id_seq SET ACCESS METHOD snowflake', q{SELECT undistribute_table('t')});
	is($worker->query("SELECT problem FROM seqlocal.health('$schema')"), 'not_checked', 'a copy that is left behind disagrees with none');

	new_schema($coordinator, q{CREATE SEQUENCE s USING ordered CACHE 20; CREATE TABLE t (id bigint DEFAULT nextval('s'))});
	$coordinator->query(q{SELECT create_distributed_table('t', 'id')});
	is(finds($coordinator, 's cache_limits_blocks', qr/CACHE 20/, 'a cache'), q{}, 'has no cure here');
}

# Citus makes a table's identities anew when it begins to manage it.
for my $convert ('ALTER TABLE t ADD FOREIGN KEY (k) REFERENCES public.reference', q{SELECT citus_add_local_table_to_metadata('t')})
{
	my $table = 'CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY, k bigint); ALTER SEQUENCE t_id_seq SET ACCESS METHOD';
	my $insert = 'INSERT INTO t DEFAULT VALUES RETURNING id';

	for my $method (qw(builtin ordered seqlocal snowflake))
	{
		my $schema = new_schema($coordinator, "$table $method");
		my $before = $coordinator->query($insert);

		$coordinator->script('BEGIN; SET LOCAL seqlocal.default_access_method = ' . ($method eq 'ordered' ? 'seqlocal' : 'ordered'), $convert);
		cmp_ok($coordinator->query($insert), '>', $before, "$method goes on at once after $convert") if $method ne 'builtin';
		$coordinator->query('COMMIT');
		is(methods_of("$schema.t_id_seq"), everywhere($method), "and $method is on every node");
	}
	new_schema($coordinator, "$table gapless");
	refused($coordinator->attempt($convert), '0A000', qr/Citus cannot have table "t".*"gapless"/, 'gapless refuses');
}
{
	my $schema = new_schema(
		$coordinator, q{CREATE TABLE h (id int GENERATED ALWAYS AS IDENTITY);
		ALTER SEQUENCE h_id_seq SET ACCESS METHOD ordered});

	is( $coordinator->query(
			"SET LOCAL citus.enable_ddl_propagation = off; LOCK h; ALTER TABLE h ALTER id DROP IDENTITY;
			 ALTER TABLE h ALTER id ADD GENERATED ALWAYS AS IDENTITY; INSERT INTO h DEFAULT VALUES;
			 CREATE TABLE IF NOT EXISTS $schema.h (); INSERT INTO h DEFAULT VALUES RETURNING id"),
		2, q{a user's own commands are no conversion});

	$coordinator->script(
		'CREATE EXTENSION postgres_fdw SCHEMA public', 'CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw',
		q{CREATE FOREIGN TABLE f (id bigint GENERATED ALWAYS AS IDENTITY) SERVER far OPTIONS (schema_name 'a', table_name 'b')},
		q{ALTER SEQUENCE f_id_seq SET ACCESS METHOD ordered; SELECT nextval('f_id_seq')},
		q{SELECT citus_add_local_table_to_metadata('f')});
	is($coordinator->query(q{SELECT nextval('f_id_seq')}) . q{ } . methods_of("$schema.f_id_seq"),
		'2 ' . everywhere('ordered'), 'a foreign table');
	$coordinator->query('DROP EXTENSION postgres_fdw CASCADE');
}

# Only the coordinator can draw from a narrow sequence.
{
	my $schema = new_schema($coordinator, 'CREATE TABLE t (id serial, k int)');

	$coordinator->script(q{SELECT create_distributed_table('t', 'k')},
		'ALTER SEQUENCE t_id_seq SET ACCESS METHOD ordered',
		'INSERT INTO t (k) VALUES (1)');
	is($worker->query("SELECT * FROM seqlocal.health('$schema')"), q{}, q{a worker's copy raises no alarm});

	$coordinator->query(q{SELECT setval('t_id_seq', 2000000000)});
	is(finds($coordinator, 't_id_seq nearly_exhausted', qr/2147483647\.$/, 'a narrow key'), q{}, 'has no cure here');
	$coordinator->query(q{SELECT setval('t_id_seq', 1)});

	refused($coordinator->attempt($_), '0A000', qr/on other servers/, $_)
	  for q{SELECT seqlocal.widen('t_id_seq')}, q{CALL seqlocal.widen_concurrently('t_id_seq')},
	  q{ALTER SEQUENCE t_id_seq SET ACCESS METHOD gapless}, q{SELECT seqlocal.add_numbering('t', 'k')};
	refused($coordinator->attempt(q{CALL seqlocal.high_water_mark('t_id_seq', NULL)}),
		'0A000', qr/Other servers draw/, 'the high-water mark');

	$coordinator->query('SET seqlocal.follow_explicit_ids = on');
	is($coordinator->query('INSERT INTO t (k) VALUES (1) RETURNING id'), 2, 'following lets a default pass');
	refused($coordinator->attempt(@{$_}), '0A000', qr/cannot follow/, "but not $_->[0]")
	  for ['INSERT INTO t VALUES (50, 1)'], [ 'COPY t FROM STDIN', copy => "50\t1\n" ];
	is($coordinator->attempt(q{SELECT undistribute_table('t')})->{state}, q{}, 'rows may go to a local table');
	$coordinator->query('RESET seqlocal.follow_explicit_ids');
}

# What only the coordinator has works as anywhere, and must stay there.
{
	my $schema = new_schema(
		$coordinator, q{CREATE TABLE invoices (id serial PRIMARY KEY, number bigint);
		SELECT seqlocal.add_numbering('invoices', 'number'); CREATE VIEW all_invoices AS TABLE invoices});

	$coordinator->script('INSERT INTO invoices DEFAULT VALUES',
		'BEGIN; INSERT INTO invoices DEFAULT VALUES; ROLLBACK',
		q{CALL seqlocal.widen_concurrently('invoices_id_seq', max_stall => '10 s')});
	is($coordinator->query('INSERT INTO invoices DEFAULT VALUES RETURNING pg_typeof(id), number'),
		'bigint|2', 'a local table is numbered and widened');

	$schema = new_schema($coordinator,
		'CREATE TABLE t (id bigserial PRIMARY KEY); ALTER SEQUENCE t_id_seq SET ACCESS METHOD gapless');
	refused($coordinator->attempt($_), '0A000', qr/counts on one server/, $_)
	  for q{SELECT create_distributed_table('t', 'id')}, q{SELECT create_reference_table('t')},
	  q{SELECT citus_add_local_table_to_metadata('t')}, "SELECT citus_schema_distribute('$schema')";
	is($coordinator->query('INSERT INTO t DEFAULT VALUES RETURNING id'), 1, 'and nothing has changed');

	new_schema($coordinator, q{CREATE SEQUENCE s USING gapless; CREATE TABLE r (n text); SELECT create_reference_table('r')});
	for my $default (q{'INV-' || nextval('s')}, q{'INV-' || seqlocal.next_in('s', 'a')})
	{
		refused($coordinator->attempt($_), '0A000', qr/counts on one server/, "a default of $default")
		  for "CREATE TABLE t (n text DEFAULT $default); SELECT create_reference_table('t')",
		  "ALTER TABLE r ALTER n SET DEFAULT $default";
	}

	$schema = new_schema($coordinator, 'CREATE SEQUENCE s USING gapless');
	refused($coordinator->attempt("SELECT $_"), '0A000', qr/counts on one server/, "a table of counters: $_")
	  for "citus_schema_distribute('$schema')", q{citus_add_local_table_to_metadata('s_sl_counters')};
}

# A worker keeps no row whose number the coordinator gives back.
{
	new_schema($coordinator, 'CREATE TABLE receipts (id bigserial); CREATE TABLE t (id bigint); CREATE SEQUENCE s USING gapless');
	$coordinator->script('ALTER SEQUENCE receipts_id_seq SET ACCESS METHOD gapless', q{SELECT create_distributed_table('t', 'id')});
	like($coordinator->attempt(q{INSERT INTO t VALUES (nextval('receipts_id_seq'))})->{message}, qr/in no row/, 'a commit that fails');
	is($coordinator->query('SELECT count(*) FROM t'), 0, 'takes the row back');
	is($coordinator->attempt(q{INSERT INTO t VALUES (nextval('s')) RETURNING 1 / (id - 1)})->{state}, '22012', 'so does an error');
	$coordinator->query(q{INSERT INTO t VALUES (nextval('s'))}, extended => $_) for 0, 1;
	is(connect_to($nodes[0])->query('SELECT array_agg(id ORDER BY id) FROM ' . $coordinator->query('SELECT current_schema') . '.t'),
		'{1,2}', 'and other statements commit');

	$coordinator->script('ALTER TABLE t ADD copy bigint', 'PREPARE u (bigint) AS UPDATE t SET copy = $1 WHERE id = 1');
	like($coordinator->attempt(q{EXECUTE u(nextval('receipts_id_seq'))})->{message}, qr/in no row/, 'an UPDATE that fails');
	is($coordinator->query('SELECT count(copy) FROM t'), 0, 'leaves nothing either');
}

# A dump, command by command, into a schema that Citus shards
{
	$nodes[0]->safe_psql('postgres',
		'CREATE SCHEMA tenant; CREATE TABLE tenant.t (id bigserial); ALTER SEQUENCE tenant.t_id_seq SET ACCESS METHOD snowflake');

	my ($dump) = run_command([ qw(pg_dump --schema=tenant), $nodes[0]->connstr('postgres') ]);

	is(scalar $nodes[0]->psql('postgres', "DROP SCHEMA tenant CASCADE; SET citus.enable_schema_based_sharding = on;\n$dump"),
		0, 'a dump restores');
	is(methods_of('tenant.t_id_seq'), everywhere('snowflake'), 'with its method');
	$coordinator->query('DROP SCHEMA tenant CASCADE');
}

$coordinator->query('CREATE EXTENSION IF NOT EXISTS citus_columnar');
new_schema($coordinator, 'CREATE TABLE t (id serial) USING columnar; SET seqlocal.follow_explicit_ids = on');
$coordinator->query('COPY t FROM STDIN', copy => "700\n");
is($coordinator->query(q{RESET seqlocal.follow_explicit_ids; SELECT nextval('t_id_seq')}), 701, 'COPY into a columnar table is followed');
$coordinator->query('BEGIN; SET LOCAL seqlocal.follow_explicit_ids = on; INSERT INTO t DEFAULT VALUES; SAVEPOINT a');
like($coordinator->attempt('COPY t FROM STDIN', copy => "800\n")->{context}, qr/follow_explicit_ids/, 'or fails, if it cannot be read');
$coordinator->query('ROLLBACK');

$coordinator->query('SET search_path = public');
$coordinator->query(examples('operations.md', 'Citus', 1));
is(methods_of('events_id_seq'), everywhere('snowflake'), q{the manual's example});

# Citus's own sequences
is($coordinator->query(q{SELECT count(*) FROM seqlocal.health() WHERE sequence::text ~ '^pg_dist'}),
	0, 'health leaves out the sequences of Citus');
is( $coordinator->query(
		q{SELECT bool_or(sequence::text ~ '^pg_dist') FROM seqlocal.set_database_access_method('seqlocal')}),
	'f', 'and so does the switch of the database');

is($coordinator->query('SELECT feature, cure FROM seqlocal.status() WHERE NOT available'),
	'copy|Citus must be loaded first. Use INSERT ... SELECT where that matters.', 'status');

# A worker commits a lone statement by itself, whatever becomes of the coordinator.
{
	$coordinator->script(
		q{ALTER SYSTEM SET wal_writer_delay = '10s'}, 'SELECT pg_reload_conf()',
		q{CREATE TABLE lone (id bigserial); ALTER SEQUENCE lone_id_seq SET ACCESS METHOD ordered},
		q{SELECT create_distributed_table('lone', NULL, colocate_with => 'none')});

	my ($shard, $port) = split /[|]/,
	  $coordinator->query(q{SELECT shard_name, nodeport FROM citus_shards WHERE table_name = 'lone'::regclass});
	my ($node) = grep { $_->port == $port } @nodes;
	my $holder = connect_to($node);

	$holder->query("SET citus.enable_manual_changes_to_shards = on; BEGIN; LOCK $shard");
	$coordinator->start('INSERT INTO lone DEFAULT VALUES');
	$node->poll_query_until('postgres',
		"SELECT count(*) > 0 FROM pg_locks WHERE relation = '$shard'::regclass AND NOT granted");
	$nodes[0]->stop('immediate');
	$holder->query('COMMIT');
	ok($node->poll_query_until('postgres', "SELECT max(id) = 1 FROM $shard"), 'a row outlives the coordinator');
	$nodes[0]->start;
	$sessions[0] = $coordinator = connect_to($nodes[0]);
	cmp_ok($coordinator->query(q{SELECT nextval('lone_id_seq')}), '>', 1, 'and its id does not come back');
}

# A switch of the schema does not wait for a worker's transaction that has drawn.
{
	my $schema = new_schema($coordinator, 'CREATE TABLE t (a bigserial, b bigserial)');

	$coordinator->query(q{SELECT create_distributed_table('t', 'a')});
	$worker->query("BEGIN; SELECT nextval('$schema.t_b_seq')");
	$coordinator->query("SELECT seqlocal.set_schema_access_method('$schema', 'ordered')");
	is($worker->query("SELECT nextval('$schema.t_a_seq'); COMMIT"), (1 << 48) + 1, 'which goes on');
	$coordinator->query('SET search_path = public');
}

# A node that returns is in another group.
{
	my $node = sprintf q{'%s', %d}, $nodes[3]->host, $nodes[3]->port;

	$coordinator->script("SELECT citus_drain_node($node, 'block_writes')", "SELECT citus_remove_node($node)", add_worker($nodes[3]),
		'ALTER SEQUENCE events_id_seq SET ACCESS METHOD ordered');
	is( $sessions[3]->query(q{SELECT nextval('events_id_seq') - (groupid::bigint << 48) FROM pg_dist_local_group}),
		1, 'and leaves snowflake for its new range');
}

$coordinator->query(q{SELECT undistribute_table('serial')});

# In this mode Citus undoes nothing after an error, not even on the other workers.
{
	my $twin = citus_node('twin', 2);

	$coordinator->query('SET citus.metadata_sync_mode = nontransactional');
	like($coordinator->attempt(add_worker($twin))->{message}, qr/Node id 2 is set on/, 'a twin, step by step');
	is($twin->safe_psql('postgres', 'SELECT count(*) FROM pg_dist_partition'), 0, 'it can insert into no table');
	$coordinator->query('RESET citus.metadata_sync_mode');
}

# This is what stop_metadata_sync_to_node leaves of a worker's group.
$worker->query('UPDATE pg_dist_local_group SET groupid = 0');
$coordinator->query('DROP EXTENSION seqlocal CASCADE');
is($worker->query(q{SELECT seqmin, seqmax - seqmin FROM pg_sequence WHERE seqrelid = 'serial_id_seq'::regclass}),
	((1 << 48) + 1) . '|' . (1 << 48), 'without the extension, Citus finds the bounds that it gave, even with the table gone');
is($_->query('SELECT count(*) FROM pg_seclabel'), 0, 'no label outlives the extension') for @sessions;

done_testing();
