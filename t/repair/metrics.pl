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

my $directory = PostgreSQL::Test::Utils::tempdir();
my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
my $page;

append_to_file("$directory/$_.yaml", $recipe{$_}) for qw(exporter rule);
local $ENV{DATA_SOURCE_NAME} = sprintf 'host=%s port=%d user=monitor dbname=postgres sslmode=disable',
  $node->host, $node->port;

my $exporter = IPC::Run::start(
	[
		'prometheus-postgres-exporter', "--web.listen-address=$address",
		"--extend.query-path=$directory/exporter.yaml", '--disable-default-metrics'
	],
	'>&', "$directory/log");

for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default)
{
	$page = HTTP::Tiny->new(proxy => undef, http_proxy => undef)->get("http://$address/metrics");
	last if $page->{success};
	sleep 0.1;
}
$exporter->kill_kill;
like($page->{content},
	qr/^seqlocal_values_left\{limited_by="public.u.t",sequence="t_id_seq".*\} 16384$/m,
	'the exporter serves it');

# At 24,000 values a day, these last for about 40 days, 400 days and for ever.
append_to_file("$directory/test.yaml", <<'YAML');
rule_files: [rule.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'seqlocal_values_left{sequence="soon"}', values: 1000000-17x1600}
      - {series: 'seqlocal_values_left{sequence="later"}', values: 10000000-17x1600}
      - {series: 'seqlocal_values_left{sequence="idle"}', values: 5+0x1600}
    alert_rule_test:
      - eval_time: 26h
        alertname: SequenceRunsOut
        exp_alerts: [{exp_labels: {sequence: soon}}]
YAML
command_ok([ qw(promtool test rules), "$directory/test.yaml" ], 'the alert goes by days left');

done_testing();
