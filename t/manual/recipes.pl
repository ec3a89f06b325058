# The SQL of docs/recipes.md runs as printed, and does what the page says.
# t/manual/portable_dumps.pl runs the page's last section.

use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Recipes qw(recipes);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(builtin_method methods method_settings start_node);
use Test::More;

my %recipe = recipes();
my $INSERT = 'INSERT INTO events DEFAULT VALUES RETURNING id';

my $node = start_node('main', conf => method_settings());
my ($session, $slow) = map { connect_to($node) } 1, 2;

# Runs a psql script while a row with a lower id than the last commits late.
# Returns the two ids and the script's output.  Where the second writer would wait
# for the first, no row can be late, and both commit before the script runs.
sub with_late_commit
{
	my ($method, $script) = @_;

	return (map { $_->query($INSERT) } $slow, $session),
	  $node->safe_psql('postgres', $script) . "\n"
	  unless $method->{concurrent};

	my @ids = ($slow->query("BEGIN; $INSERT"), $session->query($INSERT));
	my $output;
	my $psql = IPC::Run::start(
		[ qw(psql -XAtq -v ON_ERROR_STOP=1), $node->connstr('postgres') ],
		\$script, \$output, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));

	$psql->pump while length $script;
	$node->poll_query_until('postgres',
		q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'})
	  or die('the reader does not wait');
	$slow->query('COMMIT');
	$psql->finish;
	return @ids, $output;
}

for my $method (builtin_method(), methods())
{
	$session->query("$recipe{table} $recipe{procedure}
		ALTER SEQUENCE events_id_seq SET ACCESS METHOD $method");
	is($node->safe_psql('postgres',
			"\\set previous 0\n$recipe{poll}$recipe{poll} CALL archive_events()"),
		q{}, "$method: polling begins before the first row");

	my ($late, $early, $output) =
	  with_late_commit($method, "\\set previous 0\n$recipe{poll}$recipe{poll}");
	is($output, "$late|\n$early|\n", "$method: psql sees each row once");

	with_late_commit($method, "CALL archive_events();\n" x 2);
	is( $session->query('TABLE archive ORDER BY id'),
		$session->query('TABLE events ORDER BY id'),
		"$method: so does PL/pgSQL");

	$session->query('DROP TABLE events, archive, progress; DROP PROCEDURE archive_events');
}

$session->query("$recipe{table} $recipe{watcher}");
my $watcher = connect_to($node, user => 'watcher');
is($watcher->query($recipe{alert}), q{}, 'no alert while all is well');

$session->query('COPY events FROM STDIN', copy => "500\timported\n");
like($watcher->query($recipe{alert}),
	qr/\Aevents_id_seq\|behind_column\|.*\z/, 'an import sets it off');
is($session->query($recipe{catch_up}), 'events_id_seq|1|500', 'catch_up');
is($watcher->query($recipe{alert}), q{}, 'ends it');

$session->query($recipe{advance});
is($session->query($INSERT), 1_000_001, 'advance');
$session->query($recipe{advance});
is($session->query($INSERT), 1_000_002, 'never goes back');

$session->query(
	'CREATE TABLE readings (id bigserial); CREATE TABLE idle (id serial);
	 CREATE SCHEMA other; CREATE TABLE other.t (id serial)');
is(scalar $session->rows($recipe{ordered}), 3, 'everything becomes ordered');
for (1 .. 3)
{
	$session->query($INSERT);
	$session->query('INSERT INTO readings SELECT FROM generate_series(1, 5000)');
}
is( $session->query($recipe{per_statement}),
	"readings_id_seq|5000\nevents_id_seq|1",
	'values for each statement');
is( $session->query($recipe{bulk}),
	'readings_id_seq|ordered|seqlocal',
	'only the bulk sequence moves');

done_testing();
