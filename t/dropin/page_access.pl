# What others see of the page while a method works on it, and what is left after
# the page could not be read

use strict;
use warnings;

use Carp qw(croak);
use PostgreSQL::Test::Cluster;
use SeqlocalDraws qw(connect_to draw);
use SeqlocalTest qw(methods method_settings start_node);
use Test::More;

my $node = start_node(
	'main',
	init => { allows_streaming => 1, extra => ['--data-checksums'] },
	conf => method_settings());
my ($writer, $reader) = map { connect_to($node) } 1, 2;

# A scan of the sequence reads its tuple without the buffer's lock.  Each draw
# here writes a record, which logs ahead.
$writer->query('CREATE SEQUENCE s USING ordered');
$writer->start(
	q{SELECT count(seqlocal.reserve('s', 5000)) FROM generate_series(1, 200000)});
is( $reader->query(<<~'SQL'), 0, 'last_value never shows a position logged ahead');
	CREATE FUNCTION count_ahead() RETURNS int LANGUAGE plpgsql AS $$
	DECLARE
	  seen bigint := 0;
	  ahead int := 0;
	BEGIN
	  WHILE seen < 5000 * 200000 LOOP
	    SELECT last_value INTO seen FROM s;
	    ahead := ahead + (seen % 5000 > 1)::int;
	  END LOOP;
	  RETURN ahead;
	END $$;
	SELECT count_ahead()
	SQL
$writer->result;

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;

$writer->query('SET wal_consistency_checking = sequence');
$writer->query("CREATE SEQUENCE with_$_ USING $_") for methods();
my %last = map { $_ => draw($writer, "with_$_", 10_000) } methods();
$node->wait_for_catchup($standby);
cmp_ok($standby->safe_psql('postgres', "SELECT last_value FROM with_$_"),
	'>=', $last{$_}, "$_: a standby's page agrees with the primary's image")
  for methods();
$standby->stop;

my $path = $writer->query(q{SELECT pg_relation_filepath('with_ordered')});
$node->stop;
open my $file, '+<:raw', $node->data_dir . "/$path" or croak "$path: $!";
seek $file, -64, 2 or croak "$path: $!";
print {$file} 'damaged';
close $file or croak "$path: $!";
$node->start;

# With its slot made, the session's first read of the page is the method's own.
($writer, $reader) = map { connect_to($node, statement_timeout => '20s') } 1, 2;
$writer->attempt(q{SELECT currval('with_ordered')});
$writer->script(q{SELECT nextval('s')}, 'BEGIN');
for (1, 2)
{
	is($writer->attempt(q{SAVEPOINT p; SELECT nextval('with_ordered')})->{state},
		'XX001', 'a damaged page is an error');
	$writer->query('ROLLBACK TO p');
}
is($reader->attempt('TABLE with_ordered')->{state},
	'XX001', 'which holds up no other reader');
is_deeply($writer->attempt('COMMIT')->{notices}, [], 'and leaks nothing');

done_testing();
