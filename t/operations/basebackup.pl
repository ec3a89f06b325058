# A physical backup, taken while blocks are in hand and in use, carries on above
# every row in it.

use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use SeqlocalDraws qw(connect_for draw warm);
use SeqlocalSpecimens qw(next_identity create_specimens methods_of);
use SeqlocalTest qw(methods method_settings start_node);
use Test::More;

my $origin = start_node(
	'origin',
	conf => method_settings(),
	init => { allows_streaming => 1, extra => ['--data-checksums'] });

create_specimens($origin);

my (%holder, %writer, %covered);

for my $method (methods())
{
	$holder{$method} = connect_for($origin, $method);
	$covered{$method} = warm($holder{$method}, 'plain', $method);

	# Inserts from before the backup until it is cancelled.
	$writer{$method} = connect_for($origin, $method);
	$writer{$method}->start(
		'DO $$ BEGIN LOOP
			INSERT INTO with_identity SELECT FROM generate_series(1, 50);
			COMMIT;
			PERFORM pg_sleep(0.002);
		END LOOP; END $$');
	$origin->poll_query_until('postgres',
		"SELECT count(*) > 1000 FROM $method->{schema}.with_identity")
	  or die "$method: the writer inserts nothing\n";
}

$origin->backup('base');

for my $writer (values %writer)
{
	$origin->safe_psql('postgres', 'SELECT pg_cancel_backend(' . $writer->pid . ')');
	$writer->result;
}
$covered{$_} = draw($holder{$_}, 'plain', 10) for methods('blocks');
$_->quit for values %holder, values %writer;

my $copy = PostgreSQL::Test::Cluster->new('copy');
$copy->init_from_backup($origin, 'base');
$copy->start;

is(methods_of($copy, 'postgres'), methods_of($origin, 'postgres'), 'methods');

for my $method (methods())
{
	my $session = connect_for($copy, $method);
	my $highest_row = $session->query('SELECT max(id) FROM with_identity');

	cmp_ok($highest_row, '>', $method->value(2000),
		"$method: the backup has some of the writer's rows");
	$method->resumes_ok(next_identity($session),
		$highest_row, "$method: the sequence is above them");
	$method->resumes_ok(draw($session, 'plain'),
		$covered{$method},
		"$method: and one at rest is above what a session had taken");
	is(draw($session, 'never_called'),
		$method->value(42), "$method: an unused one is at its start");
	is(draw($session, 'unlogged'),
		$method->value(1), "$method: an unlogged one starts over")
	  unless $method->{logged_only};
	$session->quit;
}

done_testing();
