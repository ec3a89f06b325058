# catch_up and health read other roles' tables without running those roles' code
# as the caller, and are not misled by what happens to the tables meanwhile.

use strict;
use warnings;

use List::Util qw(uniq);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main');
my ($admin, $other, $observer) = map { connect_to($node) } 1 .. 3;

$admin->query(<<'SQL');
CREATE ROLE app;
CREATE SCHEMA app AUTHORIZATION app;
SET ROLE app;
CREATE FUNCTION app.tell() RETURNS boolean LANGUAGE plpgsql IMMUTABLE
  AS $$ BEGIN RAISE NOTICE 'running as %', current_user; RETURN true; END $$;
CREATE TABLE app.t (id serial, x int);
CREATE INDEX ON app.t (x) WHERE app.tell();
INSERT INTO app.t VALUES (50);
ALTER TABLE app.t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
RESET ROLE;
SQL

for my $function (qw(health catch_up))
{
	my $result = connect_to($node)
	  ->attempt("SELECT sequence FROM seqlocal.$function('app')");

	is_deeply([ uniq @{ $result->{notices} } ],
		['00000 running as app 0'], "$function: an index's predicate runs as its owner");
	is_deeply($result->{rows}, [ ['app.t_id_seq'] ],
		"$function: sees rows that a policy hides from the owner");
}

$admin->query('INSERT INTO app.t VALUES (70)');
$other->query(
	'BEGIN; ALTER TABLE app.t RENAME TO old; CREATE VIEW app.t AS SELECT 3 AS id');
$admin->start(q{SELECT new_value FROM seqlocal.catch_up('app')});
$admin->wait_until_blocked($observer);
$other->query('COMMIT');
is($admin->result->{rows}[0][0], 70, 'a table that is renamed meanwhile is read');

my $FIXED = 'SET TRANSACTION ISOLATION LEVEL REPEATABLE READ';
$admin->query("BEGIN; $FIXED; SELECT 1");
$other->query('INSERT INTO app.old VALUES (90)');
is($admin->query(q{SELECT new_value FROM seqlocal.catch_up('app'); COMMIT}),
	90, 'a fixed snapshot hides no row');

$admin->query(<<'SQL');
CREATE SCHEMA indirect;
SET search_path = indirect;
CREATE SEQUENCE by_function;
CREATE SEQUENCE by_trigger;
CREATE SEQUENCE counter;
CREATE FUNCTION next_id() RETURNS bigint RETURN nextval('by_function');
CREATE FUNCTION next_count() RETURNS bigint RETURN nextval('counter');
CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN NEW.b := nextval('by_trigger'); RETURN NEW; END $$;
CREATE TABLE t (a int DEFAULT next_id(), b int);
CREATE TRIGGER fill BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fill();
INSERT INTO t DEFAULT VALUES;
UPDATE t SET b = 9;
SQL
my $PROBLEMS = q{SELECT sequence, problem FROM seqlocal.health('indirect')};
is( $admin->query($PROBLEMS),
	"by_function|not_checked\nby_trigger|not_checked\ncounter|not_checked",
	'health is not silent about columns that a function fills');
is( $admin->query("ALTER SEQUENCE by_trigger OWNED BY t.b; $PROBLEMS"),
	"by_function|not_checked\nby_trigger|behind_column\ncounter|not_checked",
	'and checks one that owns its sequence');

is( $admin->query(<<~'SQL'), "\nnearly_exhausted|", 'no cure is offered that would fail or misquote');
	CREATE SCHEMA "c d";
	SET search_path = "c d";
	CREATE SEQUENCE s;
	CREATE FUNCTION "nextval(('s'::text)::regclass)"() RETURNS int RETURN 1;
	CREATE TABLE odd (x int DEFAULT "nextval(('s'::text)::regclass)"());
	CREATE TABLE parted (id serial) PARTITION BY RANGE (id);
	SELECT FROM setval('parted_id_seq', 2000000000);
	SELECT problem, cure FROM seqlocal.health('"c d"') WHERE cure IS NULL OR cure !~ 'OWNED BY'
	ORDER BY 1
	SQL

done_testing();
