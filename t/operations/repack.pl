# REPACK moves a table's rows and leaves its sequences alone.

use strict;
use warnings;

use SeqlocalDraws qw(connect_for renew_schema warm was_routed);
use SeqlocalTest qw(variants method_settings start_node);
use ServerVersion qw(server_has);
use Test::More;

plan skip_all => 'needs PostgreSQL 19' unless server_has('REPACK', 19);

my $node = start_node(
	'main',
	init => { allows_streaming => 'logical' },
	conf => method_settings());

my $INSERT = 'INSERT INTO t SELECT FROM generate_series(1, 100)';
my $STORAGE = q{SELECT pg_relation_filenode('t')};

# The writer inserts once the command has copied the rows and waits to swap the
# files.  So CONCURRENTLY has those inserts to replay.
sub repack_beside
{
	my ($writer, $repacker, $command) = @_;

	$writer->script('BEGIN', 'LOCK t IN ACCESS SHARE MODE');
	$repacker->start($command);
	$repacker->wait_until_blocked($writer);
	$writer->script($INSERT, 'COMMIT');
	return $repacker->result->{message};
}

for my $method (variants())
{
	my ($writer, $repacker) = map { connect_for($node, $method) } 1, 2;

	for my $command (
		'REPACK t',
		'REPACK t USING INDEX t_pkey',
		'REPACK (CONCURRENTLY) t')
	{
		my $title = "$method->{title}, $command";

		renew_schema(
			$writer,
			"CREATE TABLE t (
				a bigint GENERATED ALWAYS AS IDENTITY (START $method->{start}) PRIMARY KEY,
				b bigserial UNIQUE);
			 ALTER SEQUENCE t_b_seq RESTART $method->{start}");
		my ($a_from, $b_from) = map {
			$method->{checks_rows}
			  ? $method->{start} - $method->{step}
			  : warm($writer, $_, $method)
		} qw(t_a_seq t_b_seq);
		my $storage = $writer->script($INSERT, $STORAGE);

		is(repack_beside($writer, $repacker, $command), undef, "$title: succeeds");
		isnt($writer->script($INSERT, $STORAGE),
			$storage, "$title: and rewrites the table");

		my $span = 300 * $method->{step};
		is( $writer->query(
				"SELECT count(*), max(a) - $a_from, max(b) - $b_from FROM t"),
			"300|$span|$span",
			"$title: every row is there, and no value is skipped");
		ok(was_routed($writer, 't_a_seq') && was_routed($writer, 't_b_seq'),
			"$title: the method still serves");
	}
	$_->quit for $writer, $repacker;
}

done_testing();
