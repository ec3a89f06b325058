# Method, options and position survive pg_upgrade.
#
# The old cluster is of the same version as the new one, unless
# SEQLOCAL_OLD_BINDIR names the "bin" directory of another installation that has
# the extension.

use strict;
use warnings;

use Concurrently qw(call traces);
use File::Basename qw(dirname);
use Numbered qw(numbered_tables add_receipt add_invoice);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use SeqlocalDraws qw(connect_to connect_for was_routed);
use SeqlocalSpecimens qw(create_specimens methods_of states_of next_values warm_table next_identity);
use SeqlocalTest qw(methods method_settings);
use Test::More;

my $old_bindir = $ENV{SEQLOCAL_OLD_BINDIR};

# Spelled out, because the clusters must agree and initdb's defaults change.
sub make_cluster
{
	my ($name, $conf, @where) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name, @where);

	$node->init(extra => [qw(--data-checksums --encoding=UTF8 --locale=C)]);
	$node->append_conf('postgresql.conf', $conf);
	return $node;
}

my $PRELOAD = "shared_preload_libraries = seqlocal\n" . method_settings();
my $old = make_cluster('old', $PRELOAD,
	$old_bindir ? (install_path => dirname($old_bindir)) : ());

$old->start;
$old->safe_psql('postgres', 'CREATE EXTENSION seqlocal');
create_specimens($old);

# As a restore of one table leaves it: a label, but no extension
$old->safe_psql('postgres', 'CREATE DATABASE label_only');
$old->safe_psql(
	'label_only', "CREATE SEQUENCE $_ INCREMENT $_->{step};
	SECURITY LABEL FOR seqlocal ON SEQUENCE $_ IS '$_'") for methods();

my $DRAWS = add_receipt() . q{;} . add_invoice(1) . q{;};
$old->safe_psql('postgres', 'CREATE DATABASE books');
$old->safe_psql('books', 'CREATE EXTENSION seqlocal;' . numbered_tables() . $DRAWS x 2);
$old->safe_psql('books', "DELETE FROM invoices; BEGIN; $DRAWS ROLLBACK");

$old->safe_psql(
	'books', q{CREATE TABLE bills (tenant int, n int);
	SELECT seqlocal.add_numbering('bills', 'n', '{tenant}', at_commit => true, allow_delete => true);
	INSERT INTO bills VALUES (1), (1); DELETE FROM bills});

# A widening that is interrupted while it builds an index
$old->safe_psql(
	'books', q{CREATE TABLE keys (id serial PRIMARY KEY); INSERT INTO keys SELECT generate_series(1, 1000);
	CREATE FUNCTION inverse(id bigint) RETURNS bigint IMMUTABLE RETURN 1 / (id - current_setting('test.bad')::int);
	SET test.bad = 0; CREATE INDEX ON keys (inverse(id))});
$old->psql('books', 'SET test.bad = 900; ' . call('keys_id_seq'));
is($old->safe_psql('books', 'SELECT phase FROM seqlocal.widen_progress'), 'interrupted', 'a widening is unfinished');
$old->safe_psql('books', q{ALTER DATABASE books SET test.bad = 0});

my $methods = methods_of($old, 'postgres');
my $states = states_of($old, 'postgres');
$old->stop;

# An upgrade that applied this default would convert the builtin sequences.
my $new = make_cluster('new',
	$PRELOAD . 'seqlocal.default_access_method = seqlocal');

# pg_upgrade leaves files in its working directory.
chdir $PostgreSQL::Test::Utils::tmp_check or BAIL_OUT("chdir: $!");
command_ok(
	[
		'pg_upgrade', '--no-sync',
		'--old-bindir' => $old_bindir || $new->config_data('--bindir'),
		'--new-bindir' => $new->config_data('--bindir'),
		'--old-datadir' => $old->data_dir,
		'--new-datadir' => $new->data_dir,
		'--old-port' => $old->port,
		'--new-port' => $new->port,
		'--socketdir' => $new->host
	],
	'pg_upgrade from ' . $old->pg_version . ' to ' . $new->pg_version);

$_->start for $old, $new;
is(methods_of($new, 'postgres'), $methods, 'methods');
is(states_of($new, 'postgres'), $states, 'options and positions');
is(next_values($new, 'postgres'), next_values($old, 'postgres'), 'next values');
is( methods_of($new, 'label_only'),
	join("\n", sort map { "$_|$_" } methods()),
	'labels by themselves');

is($new->safe_psql('books', "ALTER SEQUENCE invoice_no RENAME TO renamed; $DRAWS"),
	"3\n3", 'gapless numbers go on');
is($new->safe_psql('books', 'ALTER TABLE bills RENAME tenant TO t; INSERT INTO bills VALUES (1); SELECT n FROM bills'),
	3, 'and so do those of add_numbering');

is(traces(connect_to($new, database => 'books')), q{}, 'the unfinished widening is left behind');
is($new->safe_psql('books', call('keys_id_seq') . '; SELECT count(*), pg_typeof(max(id)) FROM keys'),
	'1000|bigint', 'and can be done anew');

my $SEQUENCE = 'with_identity_id_seq';
my %session = map { $_ => connect_for($new, $_) } methods();
my %committed = map { $_ => warm_table($session{$_}, 'with_identity', $_) } methods();

ok(was_routed($session{$_}, $SEQUENCE), "$_: the new cluster uses it")
  for methods();
$new->stop('immediate');
$new->start;
$_->resumes_ok(next_identity(connect_for($new, $_)),
	$committed{$_}, "$_: and keeps its values over a crash")
  for methods();

$new->safe_psql('postgres', 'DROP EXTENSION seqlocal');
is( methods_of($new, 'postgres'),
	$methods =~ s/\w+$/builtin/mgr,
	'the upgraded extension cleans up when it is dropped');

done_testing();
