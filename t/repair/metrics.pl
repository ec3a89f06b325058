# seqlocal.metrics, and the recipe for Prometheus with the real programs

use strict;
use warnings;

use HTTP::Tiny;
use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Recipes qw(recipes);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;
use Time::HiRes qw(sleep);

my %recipe = recipes();
my $node = start_node('main');
my $session = connect_to($node);

$session->query(
	q{CREATE ROLE monitor LOGIN IN ROLE pg_monitor; CREATE ROLE stranger LOGIN;
	  CREATE TABLE t (id bigserial PRIMARY KEY); CREATE TABLE u (t smallint REFERENCES t);
	  SELECT setval('t_id_seq', 16383);
	  CREATE SEQUENCE down INCREMENT -7 MINVALUE -100 USING ordered;
	  CREATE SEQUENCE round MAXVALUE 5 CYCLE;
	  CREATE SEQUENCE spent MAXVALUE 5; SELECT setval('spent', 5);
	  CREATE SEQUENCE whole MINVALUE -9223372036854775808});

my $monitor = connect_to($node, user => 'monitor', statement_timeout => '20s');
my $ALL = 'SELECT * FROM seqlocal.metrics ORDER BY sequence::text';
my $expected = <<'ROWS' =~ s/\n\z//r;
down|ordered|15|0.00|MINVALUE
round|builtin|||
spent|builtin|0|100.00|MAXVALUE
t_id_seq|builtin|16384|49.99|public.u.t
whole|builtin|18446744073709551616|0.00|MAXVALUE
ROWS

is($monitor->query($ALL), $expected, 'pg_monitor sees each tightest limit');
is(connect_to($node, user => 'stranger')->query('SELECT count(values_left) FROM seqlocal.metrics'),
	0, 'another role sees none');

$session->query('BEGIN; LOCK t, u; ALTER SEQUENCE down RESTART -50; DROP SEQUENCE spent');
is($monitor->query($ALL), $expected =~ s/0\|100.00\|MAXVALUE/||/r, 'no DDL stalls a scrape');
$session->query('ROLLBACK');

$monitor->query("BEGIN; $ALL");
is($session->query(q{SET LOCAL lock_timeout = '20s'; CALL seqlocal.high_water_mark('t_id_seq')}),
	16_383, 'no scrape holds up the high-water mark');
$monitor->query('COMMIT');

# Two databases with the same names, of which only the second has a problem
for my $database (qw(shop billing))
{
	$session->query("CREATE DATABASE $database");
	$node->safe_psql($database, 'CREATE EXTENSION seqlocal; CREATE TABLE t (id smallserial); CREATE SEQUENCE unused');
}
$node->safe_psql('billing', q{SELECT setval('t_id_seq', 30000)});
$session->query('CREATE ROLE watcher LOGIN IN ROLE pg_monitor');

my $directory = PostgreSQL::Test::Utils::tempdir();
my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
my $socket = sprintf 'host=%s&port=%d&sslmode=disable', $node->host, $node->port;
my $page = q{};

append_to_file("$directory/exporter.yaml", $recipe{exporter} =~ s{\@localhost/(\w+)}{\@/$1?$socket}gr);
append_to_file("$directory/rule.yaml", $recipe{rule});

my $exporter = IPC::Run::start(
	[ 'prometheus-sql-exporter', "-web.listen-address=$address", "-config.file=$directory/exporter.yaml" ],
	'>&', "$directory/log");

# It runs its queries in the background, the values last.
for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default)
{
	$page = HTTP::Tiny->new(proxy => undef, http_proxy => undef)->get("http://$address/metrics")->{content};
	last if (() = $page =~ /^sql_seqlocal_values_left.*"t_id_seq"/mg) == 2 && (() = $page =~ /"not_checked"/g) == 2;
	sleep 0.1;
}
$exporter->kill_kill;
is( join(q{ }, map { /^sql_seqlocal_values_left.*database="(\w+)".*"t_id_seq".* (\d+)$/ } split /\n/, $page),
	'billing 2767 shop 32767', 'the exporter serves both databases') or diag $page, slurp_file("$directory/log");

# The rules get what it has served, and three made-up sequences.  At 24,000 values a
# day, those last for about 40 days, 400 days and for ever.
my $served = join q{}, map { /^(sql_seqlocal_problems\S+) (\d+)$/ ? "      - {series: '$1', values: $2+0x1600}\n" : () } split /\n/, $page;
my ($labels) = $page =~ /^sql_seqlocal_problems(\{\S*database="billing"\S*"nearly_exhausted"\S*) 1$/m;

like($served, qr/"not_checked".* values: [1-9]/, 'there are rows that are no reason for an alert');
append_to_file("$directory/test.yaml", <<"YAML");
rule_files: [rule.yaml]
tests:
  - interval: 1m
    input_series:
$served
      - {series: 'sql_seqlocal_values_left{sequence="soon"}', values: 1000000-17x1600}
      - {series: 'sql_seqlocal_values_left{sequence="later"}', values: 10000000-17x1600}
      - {series: 'sql_seqlocal_values_left{sequence="idle"}', values: 5+0x1600}
    alert_rule_test:
      - eval_time: 26h
        alertname: SequenceRunsOut
        exp_alerts: [{exp_labels: {sequence: soon}}]
      - eval_time: 1h
        alertname: SequenceProblem
        exp_alerts: [{exp_labels: ${\ ($labels =~ s/\w+="",//gr =~ s/="/: "/gr)}}]
YAML
command_ok([ qw(promtool test rules), "$directory/test.yaml" ], 'the alerts go by severity, and by days left');

done_testing();
