# The tools see the rows that a query would, and read them as the table's owner.

use strict;
use warnings;

use HealthReport qw(new_schema problems);
use List::Util qw(pairs);
use SeqlocalDraws qw(connect_to draw);
use SeqlocalTest qw(start_node);
use Test::More;

my $CATCH_UP = 'SELECT new_value FROM seqlocal.catch_up(current_schema::regnamespace)';

my $node = start_node('main', preload => 'seqlocal, rows_elsewhere');
my $session = connect_to($node);

$session->query('CREATE SCHEMA elsewhere; CREATE ROLE owner');

# name => [the sequence's options, the column's type, its rows, the new position]
for my $case (
	pairs
	'a primary key' => [ q{}, 'int PRIMARY KEY', '(7), (50)', 50 ],
	'descending' => [ 'INCREMENT -1', 'bigint PRIMARY KEY', '(-7), (-50), (9)', -50 ],
	'an increment' => [ 'INCREMENT 10', 'int PRIMARY KEY', '(11), (41)', 41 ],
	'numeric' => [ q{}, 'numeric PRIMARY KEY', q{(50.5), ('NaN'), (1e30)}, 50 ],
	'text' => [ q{}, 'text', q{('9'), ('50'), ('x')}, 50 ])
{
	my ($options, $type, $rows, $position) = @{ $case->value };

	new_schema(
		$session, "CREATE SEQUENCE s $options; CREATE TABLE t (id $type DEFAULT nextval('s'));
		CREATE TABLE elsewhere.t (id $type); INSERT INTO elsewhere.t VALUES $rows");
	is($session->query(q{SELECT pg_relation_size('t')}), 0, $case->key . ': the heap is empty');
	is(problems($session), 's behind_column', $case->key . ': health sees the rows');
	is($session->query($CATCH_UP), $position, $case->key . ': and so does catch_up');
	$session->query('DROP TABLE elsewhere.t');
}

my $schema = new_schema(
	$session, q{
	CREATE FUNCTION meddle() RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
	BEGIN
	    RAISE NOTICE '% %', current_user, current_setting('search_path');
	    PERFORM set_config('work_mem', '77kB', false);
	    RETURN true;
	END $$;
	CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t VALUES (50);
	CREATE INDEX ON t (id) WHERE meddle(); ALTER TABLE t OWNER TO owner;
	ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
	GRANT CREATE ON SCHEMA public TO PUBLIC});

my $fresh = connect_to($node, search_path => $schema);
my $result = $fresh->attempt($CATCH_UP);

is($result->{rows}[0][0], 50, 'an owner who can neither name the table nor see its rows');
is($result->{notices}[0], "00000 owner pg_catalog, $schema, pg_temp 0",
	'its code runs as the owner, without the schemas that are open to others');
isnt($fresh->query('SHOW work_mem'), '77kB', 'and leaves no setting behind');

# The planner opens every index.
my $other = connect_to($node);

$session->query('INSERT INTO t VALUES (70)');
$other->query("BEGIN; REINDEX INDEX $schema.t_id_idx");
$session->start($CATCH_UP);
$session->wait_until_blocked($fresh);
is($other->attempt("LOCK $schema.t NOWAIT; COMMIT")->{state},
	q{}, 'the table is not held while an index is waited for');
is($session->result->{rows}[0][0], 70, 'and is read afterwards');
is(draw($session, 't_id_seq'), 71, 'the next value');

done_testing();
