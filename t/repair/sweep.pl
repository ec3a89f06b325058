# A plain role puts a function that reports current_user in every place where the
# server holds an expression.  A superuser then runs every tool, and the function
# must never run as the superuser.  See also privileges.pl.

use strict;
use warnings;

use Concurrently qw(call);
use List::Util qw(pairs uniq);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main', conf => 'wal_level = logical');
my $admin = connect_to($node);
my $version = $admin->query('SHOW server_version_num');

$admin->query('CREATE ROLE plain LOGIN; GRANT CREATE ON DATABASE postgres TO plain;'
	  . 'CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER far FOREIGN DATA WRAPPER nothing;'
	  . 'GRANT USAGE ON FOREIGN SERVER far TO plain');
$admin->query('CREATE SEQUENCE spy');
$admin->query('CREATE EXTENSION plpgsql_check')
  if $admin->query(q{SELECT 1 FROM pg_available_extensions WHERE name = 'plpgsql_check'});
my $plain = connect_to($node, user => 'plain');

my $COMMON = <<'SQL';
CREATE FUNCTION f() RETURNS int LANGUAGE plpgsql IMMUTABLE
  AS $$BEGIN RAISE NOTICE 'running as %', current_user; RETURN 1; END$$;
CREATE FUNCTION g() RETURNS int LANGUAGE sql IMMUTABLE BEGIN ATOMIC SELECT f(); END;
CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE DOMAIN d int CHECK (VALUE >= f());
CREATE SEQUENCE s AS int;
CREATE TABLE t (id int PRIMARY KEY DEFAULT nextval('s'), n int, number int);
INSERT INTO t VALUES (1, 1), (50, 2);
SQL

my $PARTS = 'CREATE TABLE u (t int REFERENCES t, k int) PARTITION BY LIST (%s);
	CREATE TABLE leaf PARTITION OF u DEFAULT; INSERT INTO u VALUES (1, 1);';
my $PLAIN_PARTS = sprintf $PARTS, 'k';

# The catalog's column that holds it => what the role creates, and after "--",
# what the superuser does
my @PLACES = pairs
  adbin => 'ALTER TABLE t ALTER n SET DEFAULT f()',
  adbin => q{ALTER TABLE t ALTER id SET DEFAULT (nextval('s') + f())::int},
  adbin => 'ALTER TABLE t ADD x int GENERATED ALWAYS AS (id + f()) STORED',
  adbin => 'CREATE VIEW v AS TABLE t; ALTER VIEW v ALTER n SET DEFAULT f()',
  conbin => 'ALTER TABLE t ADD CHECK (id >= f()), ADD CHECK (n >= g())',
  conbin => 'ALTER TABLE t ADD x d, ADD y d[]; UPDATE t SET x = 1',
  conbin => q{CREATE VIEW v AS SELECT id, '{1}'::d[] FROM t},
  conbin => q{CREATE TYPE r AS (a d); CREATE POLICY p ON t USING (id = ('(1)'::r).a)},
  conbin => q{CREATE DOMAIN e int CHECK (current_user = 'plain' OR nextval('public.spy') > 0);
	CREATE VIEW v AS SELECT id, '{1}'::e[] FROM t},
  conbin => q{CREATE FOREIGN TABLE u (id int DEFAULT nextval('s') CHECK (id > f())) SERVER far},
  conbin => q{ -- CREATE VIEW v AS SELECT id, '{1}'::d[] FROM t},
  indexprs => 'CREATE INDEX ON t ((id + f())); CREATE INDEX ON t ((n + g()))',
  indexprs => 'ALTER TABLE t ADD EXCLUDE ((id + f()) WITH =)',
  indexprs => "$PLAIN_PARTS CREATE INDEX ON u ((t + f()))",
  indexprs => q{CREATE FUNCTION lower(varchar) RETURNS text
	IMMUTABLE RETURN f() -- CREATE TABLE u (t int REFERENCES t, v varchar); INSERT INTO u VALUES (1, 'a');
	CREATE FUNCTION h(varchar) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN lower($1); END';
	CREATE INDEX ON u (h(v))},
  indpred => 'CREATE INDEX ON t (id) WHERE n > f()',
  stxexprs => 'CREATE STATISTICS x ON (id + f()) FROM t; CREATE STATISTICS y ON (n + f()) FROM t',
  stxexprs => 'CREATE STATISTICS x ON (n + f()) FROM t -- CREATE TABLE u (t int REFERENCES t)',
  stxexprs => q{CREATE STATISTICS x ON (n + f()) FROM t -- CREATE FUNCTION h() RETURNS bigint
	LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT max(id) FROM t WHERE n > f()); END'},
  partexprs => sprintf($PARTS, '(k + f())'),
  partexprs => sprintf($PARTS, '(k + f())') . 'CREATE INDEX ON u (t);
	CREATE TRIGGER x AFTER INSERT ON u FOR EACH ROW WHEN (NEW.t > 0) EXECUTE FUNCTION pass()',
  relpartbound => "$PLAIN_PARTS CREATE TABLE other PARTITION OF u FOR VALUES IN (f() + 1)",
  polqual => 'ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id > f())',
  polwithcheck => 'ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t WITH CHECK (id > f())',
  ev_action => 'CREATE VIEW v AS SELECT id + f() FROM t',
  ev_action => 'CREATE MATERIALIZED VIEW m AS SELECT id, f() FROM t; CREATE INDEX ON m ((id + f()))',
  ev_qual => 'CREATE RULE r AS ON UPDATE TO t WHERE NEW.id > f() DO INSTEAD NOTHING',
  tgqual => 'CREATE TRIGGER x BEFORE UPDATE ON t FOR EACH ROW WHEN (NEW.id > f()) EXECUTE FUNCTION pass()',
  proargdefaults => 'CREATE FUNCTION h(a int DEFAULT f()) RETURNS bigint RETURN (SELECT max(id) FROM t)',
  prosqlbody => 'CREATE FUNCTION h() RETURNS bigint RETURN (SELECT max(id) + f() FROM t)',
  prosqlbody => q{CREATE FUNCTION h() RETURNS bigint LANGUAGE sql AS $$SELECT id + f() + ('{1}'::d[])[1] FROM t$$},
  prosqlbody => q{CREATE FUNCTION h() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT id + f() FROM t); END'},
  typdefaultbin => q{CREATE DOMAIN k int DEFAULT nextval('s') + f(); CREATE TABLE u (id k)},
  prqual => 'CREATE PUBLICATION :schema FOR TABLE t WHERE (id > 1); ALTER TABLE t ADD CHECK (f() > 0)',
  ($version >= 170_000 ? (conbin => q{CREATE VIEW v AS SELECT id, JSON_VALUE('1', '$' RETURNING d) FROM t}) : ()),
  ($version >= 180_000 ? (adbin => 'ALTER TABLE t ADD x int GENERATED ALWAYS AS (id + 1) CHECK (x > f())') : ());

is( $admin->query(
		q{SELECT string_agg(attname, ' ' ORDER BY attname) FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
		  WHERE atttypid = 'pg_node_tree'::regtype AND relkind = 'r' AND relname !~ '^pg_propgraph'}),
	join(q{ }, sort { $a cmp $b } uniq map { $_->key } @PLACES),
	q{the places cover the server's catalogs});

# Each tool => its arguments
my %TOOLS = (
	widen => [ q{'s', dry_run => true}, q{'s'} ],
	health => ['current_schema::regnamespace, scan => true'],
	catch_up => ['current_schema::regnamespace'],
	catch_up_all => ['dry_run => true'],
	advance => [q{'s', 60}],
	reserve => [q{'s', 5}],
	add_numbering => [q{'t', 'number', '{n}'}],
	set_schema_access_method => [q{current_schema::regnamespace, 'ordered'}],
	set_database_access_method => [q{'ordered'}]);
my @CALLS = (
	(map { "TABLE seqlocal.$_" } qw(sequences metrics)),
	q{CALL seqlocal.high_water_mark('s', NULL)},
	q{SELECT FROM seqlocal.add_numbering('t', 'number'); SELECT seqlocal.audit('t_number_seq')},
	map {
		my $tool = $_;
		map { "SELECT seqlocal.$tool($_)" } @{ $TOOLS{$tool} }
	} sort keys %TOOLS);

my ($count, %seen) = (0);
for my $place (@PLACES)
{
	my $schema = 'place' . $count++;
	my ($own, $admins) = split / -- /, $place->value =~ s/:schema/$schema/r;

	$plain->query("CREATE SCHEMA $schema; SET search_path = $schema; $COMMON $own");
	$admin->query("SET search_path = $schema; " . ($admins // q{}));

	# A role that cannot create its own objects makes widen act in its place.
	for my $revoked (q{}, 'CREATE', 'ALL')
	{
		# What a backend has simplified once, it may not simplify again.
		my $session = connect_to($node, search_path => $schema);
		my @told;

		$plain->query("REVOKE $revoked ON SCHEMA $schema FROM plain") if $revoked;
		for my $call (grep { !$revoked || /widen/ } sort { ($b =~ /widen/) <=> ($a =~ /widen/) } @CALLS)
		{
			my $result = $session->attempt($call =~ /^CALL/ ? $call : "BEGIN; $call");

			push @told, map { /running as (\w+)/ ? "$1 in $call" : () } @{ $result->{notices} };
			push @told, "failed in $call: $result->{message}" if $result->{state} =~ /^(?:XX|42[^5])/;
			$seen{refused}++ if $result->{state} && $result->{message} =~ /would run as role/;
			$session->attempt('ROLLBACK');
		}
		$seen{plain}++ if grep { /^plain / } @told;
		is_deeply([ grep { !/^plain / } uniq @told ], [], "${\ $place->key}, without '$revoked': ${\ $place->value}");
		$session->quit;
	}
	$admin->query("DROP SCHEMA $schema CASCADE");

	# This one commits, so it gets the objects to itself.
	$plain->query("CREATE SCHEMA $schema; $COMMON " . $own =~ s/CREATE PUBLICATION \w+/$&_2/r);
	$admin->query($admins) if $admins;
	my $result = connect_to($node, search_path => $schema)->attempt(call('s'));

	is_deeply([ grep { !/running as plain/ } grep { /running as|^XX/ } @{ $result->{notices} }, $result->{state} ],
		[], "${\ $place->key}, concurrently: ${\ $place->value}");
	$seen{widened}++ if !$result->{state};
	$admin->query("DROP SCHEMA $schema CASCADE");
}
is($admin->query('SELECT is_called FROM public.spy'), 'f', q{nor has one of the server's, with the role's arguments});
cmp_ok($seen{plain}, '>', 10, 'the function has run, as its owner');
cmp_ok($seen{widened}, '>', 10, 'most could be widened concurrently');
cmp_ok($seen{refused}, '>', 3, 'and was kept from running as the superuser');

done_testing();
