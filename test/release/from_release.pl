# A cluster that an earlier release has filled works with this build: in place, from a
# dump, and through pg_upgrade.  Its draws do so before ALTER EXTENSION UPDATE too.
#
# .ci/check-release runs this, having given the old server the release that
# RELEASE names, and a method compiled against it.  That method is compiled again only
# where the changelog says that it must be.

use strict;
use warnings;

use File::Basename qw(dirname);
use List::Util qw(uniq);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use SeqlocalDraws qw(connect_to draw draw_all);
use Test::More;

my $old_bindir = $ENV{SEQLOCAL_OLD_BINDIR};
my @on_old_server = (install_path => dirname($old_bindir));
my $fill = slurp_file('test/release/fill-1.0.sql');
my $describe = slurp_file('t/operations/describe.sql');
my %control = slurp_file('seqlocal.control') =~ /^(\w+) = '(.*)'/mg;
my $version = $control{default_version};
my $release = $ENV{RELEASE};
my ($methods, $functions);

my $VERSION = q{SELECT extversion FROM pg_extension WHERE extname = 'seqlocal'};
my $FUNCTIONS = q{
	SELECT count(fmgr_c_validator(oid)::text) FROM pg_proc WHERE probin = '$libdir/seqlocal'};
my $METHODS = q{
	SELECT sequence, access_method FROM my_sequences ORDER BY sequence::text};

# The extension's public functions and views that no view of the user's names
my $UNUSED = q{
	SELECT pg_describe_object(classid, objid, 0) FROM (
		SELECT tableoid, oid FROM pg_proc
		WHERE pronamespace = 'seqlocal'::regnamespace AND prokind = 'f'
		  AND prorettype NOT IN ('trigger'::regtype, 'seqlocal.sequence_am_handler'::regtype)
		UNION ALL
		SELECT tableoid, oid FROM pg_class WHERE relnamespace = 'seqlocal'::regnamespace
		EXCEPT
		SELECT refclassid, refobjid FROM pg_depend JOIN pg_rewrite r ON (classid, objid) = (r.tableoid, r.oid)
		WHERE ev_class::regclass::text ^@ 'my_') AS unused (classid, objid)};

# By release: a query of the views that its file made, and the answer
my %VIEWS = (
	'1.0' => [
		[ 'SELECT * FROM my_switch ORDER BY sequence::text', "yard.s|builtin|seqlocal\nyard.t_id_seq|builtin|seqlocal" ],
		[ 'SELECT high - low FROM my_range', 9 ],
		[ 'SELECT count(*) FROM my_reset WHERE reset_stats IS NOT NULL; SELECT sum(served) FROM my_stats', "1\n0" ]
	],
	'1.1' => [
		[ 'SET enable_seqscan = off; TABLE my_ids', '4194311|7' ],
		[ 'SELECT snowflake_time = seqlocal.snowflake_time(4194311) FROM my_times', 't' ],
		[ 'TABLE my_partial_switch', 'yard.t_id_seq|builtin|ordered' ],
		[ q{SELECT setval('yard.s', 1); TABLE my_advance}, "1\n1000" ],
		[ q{SELECT problem FROM my_problems WHERE sequence = 'yard.t_id_seq'::regclass}, 'behind_column' ],
		[ 'TABLE my_moves', 'yard.t_id_seq|1|50' ]
	],
	'1.2' => [
		[ 'SELECT count(*) FROM my_scopes JOIN my_metrics USING (sequence)', 5 ],
		[ q{SELECT severity FROM my_meanings WHERE problem = 'narrow_column'}, 'warning' ],
		[ 'TABLE my_number', 41 ],
		[ q{TABLE my_skip; SELECT seqlocal.next_in('books.invoice_no', 'third')}, "70\n71" ],
		[ 'TABLE my_planned_moves', 'yard.t_id_seq|1|50' ],
		[ q{SELECT * FROM my_moves_everywhere WHERE sequence::text ^@ 'yard.'}, 'yard.t_id_seq|1|50' ],
		[ q{SELECT count(*) FROM my_widening WHERE command ~ 'bigint'}, 2 ],
		[ q{SELECT * FROM my_whole_switch WHERE sequence::text ~ '^(yard.s|books)'}, 'yard.s|builtin|ordered' ]
	]);

# Without the WAL writer, only a commit gets a record to disk before a crash.
sub make_cluster
{
	my ($name, @where) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name, @where);

	$node->init(
		allows_streaming => 1,
		extra => [qw(--data-checksums --encoding=UTF8 --locale=C)]);
	$node->append_conf(
		'postgresql.conf', q{
		shared_preload_libraries = seqlocal
		wal_writer_delay = 10s});
	return $node;
}

sub query
{
	my ($node, $sql) = @_;

	return $node->safe_psql('postgres', $sql);
}

# Leaves the session open, so that its blocks stay in use.
sub draws_go_on
{
	my ($node, $count, $title) = @_;
	my $session = connect_to($node);

	is($session->query("SELECT draw_from_all($count)"), q{}, $title);
	return $session;
}

sub start_after_crash
{
	my ($node) = @_;

	$node->start;
	query($node,
		q{UPDATE furthest SET value = 0 WHERE sequence = 'unlogged'::regclass});
	return;
}

# The small draws are those that a stamp from before could wrongly cover.
sub survives_crashes
{
	my ($node, $title) = @_;

	for my $count (3, 1000)
	{
		my $session = draws_go_on($node, $count, "$title: $count more values");

		$node->stop('immediate');
		start_after_crash($node);
	}
	draws_go_on($node, 3, "$title: no value returns after a crash")->quit;
	return;
}

sub check_scopes
{
	my ($node, $title) = @_;

	return if $release lt '1.2';
	is( query(
			$node, q{
			BEGIN;
			INSERT INTO books.receipts DEFAULT VALUES RETURNING number;
			INSERT INTO books.invoices VALUES (1), (2), (3) RETURNING number;
			INSERT INTO books.notes VALUES (NULL) RETURNING number;
			SELECT seqlocal.next_in('books.invoice_no', 'other');
			ROLLBACK}),
		"6\n4\n2\n1\n3\n41",
		"$title: each gapless series goes on");
	return;
}

# Each query meets a table that is ahead of its sequence, and is rolled back.
sub check_views
{
	my ($node, $title) = @_;

	for my $case (map { @{ $VIEWS{$_} } } grep { $_ le $release } sort keys %VIEWS)
	{
		my ($sql, $answer) = @{$case};

		is( query(
				$node, "BEGIN; ALTER SEQUENCE yard.t_id_seq RESTART; INSERT INTO yard.t VALUES (50);
				$sql; ROLLBACK"),
			$answer, "$title: the user's view " . ($sql =~ /(my_\w+)/)[0]);
	}
	return;
}

# Everything that a user of the first release could do
sub check_use
{
	my ($node, $title) = @_;

	is(query($node, $METHODS), $methods, "$title: methods");
	check_scopes($node, $title);
	survives_crashes($node, $title);

	my $session = connect_to($node);

	is(draw($session, 'traced', 2), 110, "$title: the outside method serves");
	$session->query('SELECT seqlocal.reset_stats()');
	draw($session, 'plain', 5000);
	$session->quit;
	is( query(
			$node, qq{
			SELECT served, refills BETWEEN 1 AND 100, returned >= 0 FROM $_
			WHERE sequence = 'plain'::regclass}),
		'5000|t|t',
		"$title: $_ shows that values come in blocks"
	) for qw(my_stats my_counters);

	is( query(
			$node, q{
			SELECT count(*) FROM my_methods
			WHERE name IN ('builtin', 'seqlocal', 'trace');
			SELECT bool_and(available) FROM my_status}),
		"3\nt",
		"$title: the user's other views");
	is( query(
			$node, q{
			BEGIN;
			CREATE SCHEMA aside
				CREATE SEQUENCE s USING seqlocal CREATE SEQUENCE t;
			SELECT * FROM seqlocal.set_schema_access_method('aside', 'seqlocal');
			SELECT * FROM seqlocal.reserve('aside.s', 10);
			SELECT setval('aside.s', 20), setval('aside.t', 30, false);
			PREPARE echo (bigint) AS SELECT $1;
			EXECUTE echo(nextval('aside.s'));
			INSERT INTO with_serial DEFAULT VALUES RETURNING id = lastval();
			COPY with_identity (note) FROM PROGRAM 'echo copied';
			SELECT max(id) = currval('with_identity_id_seq') FROM with_identity;
			ROLLBACK}),
		"aside.t|builtin|seqlocal\n1|10\n20|30\n21\nt\nt",
		"$title: the other functions and statements");
	return;
}

# What later releases added
sub check_tools
{
	my ($node, $title) = @_;

	is( query(
			$node, q{
			BEGIN;
			CREATE SCHEMA aside
				CREATE TABLE t (id serial PRIMARY KEY) PARTITION BY RANGE (id);
			CREATE TABLE aside.leaf PARTITION OF aside.t DEFAULT;
			INSERT INTO aside.t VALUES (50);
			SELECT problem FROM seqlocal.health('aside');
			SELECT * FROM seqlocal.catch_up('aside');
			SELECT seqlocal.advance('aside.t_id_seq', 60);
			SELECT * FROM seqlocal.health('aside');
			ROLLBACK}),
		"behind_column\naside.t_id_seq|1|50\n60",
		"$title: the tools");
	check_views($node, $title);
	is( query($node, q{SELECT relname FROM pg_class WHERE relname ~ '_sl_counters$' AND relrowsecurity}),
		'invoice_no_sl_counters', "$title: counters are hidden like their rows")
	  if $release ge '1.2';
	return;
}

sub check_equals_fresh
{
	my ($node, $title) = @_;

	query($node, 'CREATE DATABASE fresh TEMPLATE template0');
	$node->safe_psql('fresh', 'CREATE EXTENSION seqlocal');
	my $fresh = $node->safe_psql('fresh', $describe);

	like($fresh, qr/^function seqlocal\.ordered_handler.*LANGUAGE c/ms,
		"$title: a fresh extension has the new objects");
	is_deeply(
		[ split /\n/, query($node, $describe) ],
		[ split /\n/, $fresh ],
		"$title: the extension equals a fresh one");
	return;
}

# Takes a cluster that has this library and the old catalog the rest of the way.
sub check_update
{
	my ($node, $title) = @_;

	is(query($node, $VERSION), $release, "$title: the catalog is still the old one");
	is(query($node, $FUNCTIONS), $functions,
		"$title: the library has every function that $release names");
	check_use($node, "$title, not updated");

	my $session = draws_go_on($node, 1000, "$title: a session holds blocks");

	is($session->attempt('CREATE SEQUENCE early USING ordered')->{state},
		'42704', "$title: a new method is unknown until the update")
	  if $release eq '1.0';
	query($node, 'ALTER EXTENSION seqlocal UPDATE');
	is(query($node, $VERSION), $version, "$title: updated");
	is($session->query('SELECT draw_from_all(10)'),
		q{}, "$title: the session goes on across the update");
	$session->quit;

	check_use($node, "$title, updated");
	check_tools($node, "$title, updated");
	check_equals_fresh($node, $title);
	return;
}

sub check_new_methods
{
	my ($node, $title) = @_;

	query(
		$node, q{
		ALTER DATABASE postgres SET seqlocal.node_id = 7;
		SET seqlocal.node_id = 7;
		SELECT seqlocal.set_schema_access_method('public', 'ordered');
		ALTER SEQUENCE with_identity_id_seq SET ACCESS METHOD snowflake});
	survives_crashes($node, "$title, new methods");
	is( query(
			$node, q{
			CREATE SEQUENCE numbers USING gapless;
			BEGIN; SELECT nextval('numbers'); ROLLBACK; SELECT nextval('numbers')}),
		"1\n1", "$title: gapless");
	is( query(
			$node, q{
			CREATE TABLE bills (tenant int, n int);
			DO $$ BEGIN PERFORM seqlocal.add_numbering('bills', 'n', '{tenant}'); END $$;
			BEGIN; INSERT INTO bills VALUES (1); ROLLBACK;
			INSERT INTO bills VALUES (1), (2), (1) RETURNING n}),
		"1\n1\n2", "$title: a new numbering with scopes");
	return if $release lt '1.2';

	# A commit is checked against the rows, which a rollback is not.
	check_scopes($node, "$title, after crashes");
	is( query(
			$node, q{
			INSERT INTO books.invoices VALUES (1), (2), (3);
			INSERT INTO books.invoices VALUES (1), (2), (3) RETURNING number}),
		"5\n3\n2", "$title: the old scopes commit numbers");
	return;
}

# The release at work.  Its last acts are a crash and a recovery, more draws, and
# a second crash, which is left for this build to recover from.
my $old = make_cluster('old', @on_old_server);

$old->start;
query($old, $fill);
is(query($old, $VERSION), $release, "release $release is installed");
query($old, slurp_file("test/release/fill-$_.sql")) for grep { $_ le $release } qw(1.1 1.2);
$methods = query($old, $METHODS);
$functions = query($old, $FUNCTIONS);
cmp_ok($functions, '>', 10, 'its C functions are found');

# Earlier releases kept their internal functions in the same schema.
is(query($old, $UNUSED), q{}, 'the user has a view on all that is public') if $release ge '1.2';

query($old, 'CREATE ROLE clerk LOGIN; CREATE DATABASE locked OWNER clerk');
$old->safe_psql(
	'locked', q{
	CREATE EXTENSION seqlocal;
	REVOKE SELECT ON seqlocal.stats FROM PUBLIC;
	REVOKE EXECUTE ON FUNCTION seqlocal.reserve FROM PUBLIC;
	GRANT EXECUTE ON FUNCTION seqlocal.reset_stats TO pg_monitor});

survives_crashes($old, $release);
my $holder = draws_go_on($old, 1000, "$release: a session holds blocks");

is(query($old, "SELECT log_cnt < 0 FROM $_"), 't', "$release has stamped $_")
  for qw(plain bounded descending with_serial_id_seq with_identity_id_seq);
$old->stop('immediate');
$old->backup_fs_cold('crashed');
start_after_crash($old);
$holder = draws_go_on($old, 1000, "$release: and again, at a clean shutdown");
$old->stop;
$old->backup_fs_cold('stopped');

my $upgraded = make_cluster('upgraded');

# pg_upgrade leaves files in its working directory.
chdir $PostgreSQL::Test::Utils::tmp_check or BAIL_OUT("chdir: $!");
command_ok(
	[
		'pg_upgrade', '--no-sync', "--old-bindir=$old_bindir",
		'--old-datadir=' . $old->data_dir,
		'--new-datadir=' . $upgraded->data_dir,
		'--old-port=' . $old->port,
		'--new-port=' . $upgraded->port,
		'--socketdir=' . $upgraded->host
	],
	'pg_upgrade from ' . $old->pg_version . ' to ' . $upgraded->pg_version);
$upgraded->start;
check_update($upgraded, 'pg_upgrade');
check_new_methods($upgraded, 'pg_upgrade');
$upgraded->stop;

my $restored = make_cluster('restored');

$_->start for $old, $restored;
$old->command_ok([qw(pg_dump --file=dump.sql postgres)], "a dump of $release");
query($restored, slurp_file('dump.sql'));
is(query($restored, $VERSION), $version, 'a restore creates this version');
check_use($restored, 'restored');
check_tools($restored, 'restored');

# A dump brings the extension's own comment along, as if it were the user's.
query($restored, "COMMENT ON EXTENSION seqlocal IS '$control{comment}'");
check_equals_fresh($restored, 'restored');
check_new_methods($restored, 'restored');
$restored->stop;

# Without preloading there is no restart, so both libraries run side by side.  It
# is also the one case in which no checkpoint lies between its stamps and ours.
my $mixed = make_cluster('mixed', @on_old_server);

$mixed->append_conf('postgresql.conf',
	"shared_preload_libraries = ''\nsession_preload_libraries = seqlocal");
$mixed->start;
query($mixed, $fill);
$holder = draws_go_on($mixed, 1000, "not preloaded: $release draws");

# Installing replaces the files under servers that still run the old library.
system_or_bail('make', '-s', '-C', "$ENV{SANDBOX}/old-source",
	"PG_CONFIG=$old_bindir/pg_config", 'install');

my $newcomer = draws_go_on($mixed, 1000, 'not preloaded: this build draws');
my $REPLACED = q{SELECT pg_read_file('/proc/self/maps') ~ 'seqlocal.so .deleted'};

is(join(q{ }, map { $_->query($REPLACED) } $holder, $newcomer),
	't f', 'not preloaded: the sessions run different libraries');
my @values = map { draw_all($_, 'bounded', 500) } ($holder, $newcomer) x 3;

is(scalar(uniq @values), 3000, 'not preloaded: the two share no value');
$mixed->stop('immediate');
start_after_crash($mixed);
survives_crashes($mixed, 'not preloaded');
$mixed->stop;

like(
	($old->psql('postgres', 'ALTER EXTENSION seqlocal UPDATE'))[2],
	qr/ERROR: .*(could not find function|restart)/s,
	'an update before the restart is refused');
draws_go_on($old, 1000, 'and the old library goes on')->quit;
$old->restart;
if ($release lt '1.2')
{
	like(($old->psql('postgres', q{SELECT nextval('traced')}))[2],
		qr/HINT: +Rebuild it/, "a method that was built for $release is refused");
	system_or_bail(qw(make -s --always-make -C), "$ENV{SANDBOX}/release/test/modules/seqlocal_trace",
		"PG_CONFIG=$old_bindir/pg_config", 'install');
}
check_update($old, 'in place');

# The update has changed functions under the user's views, which must still print.
my $again = make_cluster('again');

$again->start;
$old->command_ok([qw(pg_dump --file=updated.sql postgres)], 'a dump after the update');
query($again, slurp_file('updated.sql'));
check_scopes($again, 'updated and restored');
check_views($again, 'updated and restored');
$again->stop;
check_new_methods($old, 'in place');

is( $old->safe_psql(
		'locked', q{
		ALTER EXTENSION seqlocal UPDATE;
		SELECT has_table_privilege('public', 'seqlocal.stats', 'SELECT'),
			has_function_privilege('public',
				'seqlocal.reserve(regclass, bigint)', 'EXECUTE'),
			has_function_privilege('pg_monitor', 'seqlocal.reset_stats()',
				'EXECUTE')}),
	'f|f|t',
	q{the update keeps a user's grants and revocations});
$old->command_ok([qw(pg_dump --username=clerk --file=locked.sql locked)],
	q{and the database's plain owner can dump it});
$old->stop;

# Each of these meets pages exactly as the release left them.
for my $case ([qw(crashed seqlocal)], [qw(crashed new)], [qw(stopped seqlocal)],
	[qw(stopped new)])
{
	my ($backup, $use) = @{$case};
	my $node = PostgreSQL::Test::Cluster->new("${backup}_$use", @on_old_server);

	$node->init_from_backup($old, $backup);
	if ($backup eq 'crashed') { start_after_crash($node) }
	else { $node->start }

	if ($use eq 'new')
	{
		query($node, 'ALTER EXTENSION seqlocal UPDATE');
		check_new_methods($node, "$backup under $release");
	}
	else
	{
		survives_crashes($node, "$backup under $release");
		check_scopes($node, "$backup under $release");
	}
	$node->stop;
}

done_testing();
