# health, metrics, catch_up and widen agree on what limits a sequence.

use strict;
use warnings;

use HealthReport qw(new_schema finds cured healthy);
use List::Util qw(pairs);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $CATCH_UP = 'SELECT * FROM seqlocal.catch_up(current_schema::regnamespace)';
my $KEY = q{id bigint PRIMARY KEY DEFAULT nextval('s')};
my $INSERT = 'INSERT INTO t DEFAULT VALUES RETURNING id';

my $node = start_node('main');
my $session = connect_to($node);

sub schema_with
{
	my ($sql) = @_;

	return new_schema($session, "CREATE SEQUENCE s; $sql");
}

sub limit
{
	return $session->query(
		q{SELECT values_left, replace(limited_by, current_schema || '.', '')
		  FROM seqlocal.metrics WHERE sequence = 's'::regclass});
}

sub partitions
{
	my ($table, @bounds) = @_;

	return join q{;},
	  map { "CREATE TABLE ${table}_" . ($_->key =~ s/\W//gr) . " PARTITION OF $table FOR VALUES FROM (${\ $_->key}) TO (${\ $_->value})" }
	  pairs @bounds;
}

# A limit that lies before the sequence's whole range, as a Citus worker's can
for my $range ('MINVALUE 3000000000 START 3000000000', 'INCREMENT -1 MINVALUE -9000000000 MAXVALUE -3000000000 START -3000000000')
{
	for my $obstacle ('ALTER TABLE t ADD CONSTRAINT c CHECK (abs(id) < 1000000)', 'CREATE INDEX c ON t ((id::int))')
	{
		schema_with("ALTER SEQUENCE s $range RESTART; CREATE TABLE t ($KEY); $obstacle");
		isnt($session->attempt($INSERT)->{state}, q{}, "$range, $obstacle: inserts fail");
		like(limit(), qr/^0[|](?:constraint|index) c\b/, 'and no value is left');
	}
}

# Rows 1 to 1000 and a stray one, which something cannot hold
for my $case (
	pairs
	'a foreign key' => "CREATE TABLE t ($KEY); CREATE TABLE u (t int REFERENCES t); %s",
	'a check' => "CREATE TABLE t ($KEY); %s; ALTER TABLE t ADD CHECK (id < 1e6) NOT VALID",
	'a check that allows the stray row' => "CREATE TABLE t ($KEY CHECK (id < 1e6 OR id = 9999999999)); %s",
	q{a foreign key's check} => "CREATE TABLE t ($KEY); CREATE TABLE u (t bigint REFERENCES t CHECK (t < 1e6)); %s",
	'a gap among partitions' => "CREATE TABLE t ($KEY) PARTITION BY RANGE (id);"
	  . partitions('t', 1, 1_000_000, 9_999_999_999, 'MAXVALUE') . '; %s',
	'a foreign key to a generated column' =>
	  "CREATE TABLE t ($KEY, g bigint UNIQUE GENERATED ALWAYS AS (id) STORED); CREATE TABLE u (g int REFERENCES t (g)); %s",
	'a second column' => "CREATE TABLE t ($KEY); CREATE TABLE u (id int DEFAULT nextval('s')); %s")
{
	schema_with(sprintf $case->value, 'INSERT INTO t SELECT generate_series(1, 1000) UNION SELECT 9999999999');
	like(finds($session, 's behind_column', qr/holds 1000\./, $case->key), qr/, 1000\);/, $case->key . ': the cure');

	my $result = $session->attempt($CATCH_UP);

	is("@{ $result->{rows}[0] }", 's 1 1000', $case->key . ': catch_up stops before it');
	like("@{ $result->{notices} }", qr/^01000 column \w+\.t\.id has rows beyond a limit/, $case->key . ': and says so');
	is($session->query($INSERT), 1001, $case->key . ': inserts work');
}

# name => [SQL, the new position]
for my $case (
	pairs
	'a foreign key that it has outgrown' => [
		"CREATE TABLE t ($KEY); CREATE TABLE u (t smallint REFERENCES t); SELECT setval('s', 40000)", 50_000
	],
	'a foreign key that its rows have outgrown' => [
		"CREATE TABLE t ($KEY); CREATE TABLE u (t bigint REFERENCES t CHECK (t < 9)); INSERT INTO t SELECT generate_series(2, 20)", 50_000
	],
	'partitions that begin ahead of it' =>
	  [ "CREATE TABLE t ($KEY) PARTITION BY RANGE (id);" . partitions('t', 45_000, 60_000), 50_000 ],
	'a check that describes an old partition' => [
		q{CREATE TABLE t (id bigint DEFAULT nextval('s'), k int DEFAULT 2) PARTITION BY LIST (k);
		  CREATE TABLE old PARTITION OF t (CHECK (id BETWEEN 1 AND 900)) FOR VALUES IN (1);
		  CREATE TABLE new PARTITION OF t DEFAULT}, 50_000
	],
	'an owner that has gone over to another sequence' => [
		"CREATE TABLE t ($KEY); CREATE TABLE u (id smallserial); ALTER SEQUENCE s OWNED BY u.id", 50_000
	],
	q{a stranger's narrow column} => [
		"CREATE TABLE t ($KEY); CREATE TABLE u (id smallint DEFAULT nextval('s'));
		 CREATE ROLE stranger; ALTER TABLE u OWNER TO stranger", 50_000
	])
{
	schema_with($case->value->[0] . '; INSERT INTO t VALUES (50000)');
	is($session->query("SELECT new_value FROM ($CATCH_UP) moved"), $case->value->[1], $case->key . ' holds nothing back');
}

# name => [SQL, limited_by, the last value]
for my $case (
	pairs
	'the last partition' => [
		"CREATE TABLE t ($KEY) PARTITION BY RANGE (id);" . partitions('t', 'MINVALUE', 500, 500, 1000),
		'the partitions of t', 999
	],
	'a check' => [ "CREATE TABLE t ($KEY CHECK (id <= 1000))", 'constraint t_id_check on t', 1000 ],
	'a domain' => [
		q{CREATE DOMAIN small AS int CHECK (VALUE < 1000); CREATE DOMAIN d AS small;
		  CREATE TABLE t (id d DEFAULT nextval('s'))}, 'constraint small_check on small', 999
	],
	'an index' => [ "CREATE TABLE t ($KEY); CREATE INDEX i ON t ((id::int))", 'index i', 2**31 - 1 ],
	'a generated column' =>
	  [ "CREATE TABLE t ($KEY, old smallint GENERATED ALWAYS AS (id) STORED)", 'the expression of t.old', 32_767 ],
	q{a generated column's domain} => [
		"CREATE DOMAIN d bigint CHECK (VALUE < 1000); CREATE TABLE t ($KEY, n d GENERATED ALWAYS AS (id + 1) STORED)",
		'constraint d_check on d', 998
	],
	q{a computed default's check} =>
	  [ q{CREATE TABLE t (id bigint DEFAULT nextval('s') + 1000 CHECK (id < 2000))}, 'constraint t_id_check on t', 999 ],
	'a code with the year' => [
		"CREATE TABLE t ($KEY, code varchar(8) DEFAULT concat(to_char(now(), 'YYYY-'), currval('s')))", 'the expression of t.code', 999
	],
	'a computed default' =>
	  [ q{CREATE TABLE t (id varchar(5) DEFAULT 'A-' || nextval('s'))}, 'the expression of t.id', 999 ])
{
	my ($sql, $name, $last) = @{ $case->value };
	my $schema = schema_with("$sql; SELECT setval('s', $last - 1)");

	local $HealthReport::WHERE = q{problem <> 'not_checked'};
	is(limit(), "1|$name", $case->key . ': metrics names it');
	is(finds($session, 's nearly_exhausted', qr/ends at $last\./, $case->key), q{}, $case->key . ': no type is the cure');
	is(join(q{,}, map { $session->attempt($INSERT)->{state} ? 'fails' : 'works' } 1, 2),
		'works,fails', $case->key . ': and it is the limit');
}

for my $case (
	pairs
	'a table of one row' => "CREATE TABLE t ($KEY CHECK (id = 1)); $INSERT",
	'another' => "CREATE TABLE t ($KEY CHECK (id < 2)); $INSERT",
	'a subtype' => "CREATE TABLE t ($KEY); CREATE TABLE u (t bigint REFERENCES t CHECK (t IN (1, 2))); SELECT setval('s', 2)",
	'a check that is no range' => "CREATE TABLE t ($KEY CHECK (id % 10 <> 7 AND id <> 13)); SELECT setval('s', 12)",
	'a check that another column can satisfy' =>
	  "CREATE TABLE t ($KEY, x int, CHECK (x IS NOT NULL OR id < 10)); SELECT setval('s', 20)",
	'a range by START and MAXVALUE' => "ALTER SEQUENCE s START 900000 RESTART MAXVALUE 999999; CREATE TABLE t ($KEY); $INSERT",
	'a check that goes by the role' => "CREATE TABLE t ($KEY CHECK (CASE WHEN user <> 'app' THEN id < 10 END)); SELECT setval('s', 9)",
	'a range of its own' => "CREATE TABLE t ($KEY CHECK (id BETWEEN 1000000 AND 1001000)); SELECT setval('s', 1000100)",
	'partitions that are made ahead of need' => "CREATE TABLE t ($KEY) PARTITION BY RANGE (id);"
	  . partitions('t', 1, 9000, 9000, 9100, 9100, 9200, 9200, 9300) . "; SELECT setval('s', 9150)",
	'a default partition' => "CREATE TABLE t ($KEY) PARTITION BY RANGE (id);" . partitions('t', 1, 1000)
	  . "; CREATE TABLE rest PARTITION OF t DEFAULT; SELECT setval('s', 999)",
	'a partition for each tenant' => "CREATE TABLE t ($KEY); CREATE TABLE u (t bigint REFERENCES t) PARTITION BY LIST (t);
		CREATE TABLE u1 PARTITION OF u FOR VALUES IN (1); $INSERT",
	'children by ranges' => "CREATE TABLE t ($KEY); CREATE TABLE a (CHECK (id < 1000)) INHERITS (t);
		CREATE TABLE b (CHECK (id >= 1000)) INHERITS (t); SELECT setval('s', 990)",
	q{another table's expressions on the row type} => "CREATE TABLE t ($KEY); SELECT setval('s', 9);
		CREATE TABLE w (name text, c t, n int GENERATED ALWAYS AS (length(name) + (c).id) STORED, CHECK (name <> '' AND (c).id < 10));
		CREATE TABLE x (n bigint, c t, CHECK (n < 10 AND (c).id > 0)); CREATE INDEX ON w (upper(name), ((c).id))",
	'a partial index' =>
	  "CREATE TABLE t ($KEY); CREATE INDEX ON t ((id::smallint)) WHERE id < 1000; SELECT setval('s', 32000)")
{
	schema_with($case->value);
	healthy($session, $case->key . ' is no cause for alarm');
}

schema_with("CREATE TABLE t ($KEY) PARTITION BY RANGE (id);" . partitions('t', 1, 1000, 2000, 9000) . "; SELECT setval('s', 1200)");
cured($session, 's nearly_exhausted', qr/from 1201 to 1999 are outside/, 'within a gap');
is($session->query($INSERT), 2000, 'within a gap: inserts work again');

schema_with("CREATE TABLE t ($KEY); CREATE TABLE u (id bigint DEFAULT nextval('s') CHECK (id > 2000000000)); ALTER TABLE u OWNER TO stranger");
is(finds($session, 's nearly_exhausted', qr/outside the range/, q{a stranger's gap}), q{}, 'decides no cure');

schema_with(
	"CREATE TABLE t ($KEY); CREATE TABLE u (t smallint REFERENCES t);
	 INSERT INTO t SELECT generate_series(1, 20000) UNION VALUES (32767), (9999999999)");
$session->query($CATCH_UP);
cmp_ok($session->query('SELECT last_value FROM s'), '<', 32_767, 'placeholders on both sides do not overrun a limit');

schema_with(
	"CREATE TABLE t ($KEY); CREATE TABLE u (t int REFERENCES t);
	 INSERT INTO t SELECT DISTINCT hashint4(g) + 2147483649 FROM generate_series(1, 10000) g");
$session->query($CATCH_UP);
cmp_ok($session->query('SELECT last_value FROM s'), '<', 2**31, 'nor do sparse rows');

schema_with(
	q{CREATE FUNCTION next_id() RETURNS bigint LANGUAGE sql AS $$SELECT nextval('s')$$;
	  CREATE TABLE t (id int DEFAULT next_id()); ALTER SEQUENCE s OWNED BY t.id; SELECT setval('s', 2147483640)});
is(limit(), '7|t.id', 'the type of a column that owns the sequence, and is filled by a function');

my $SHORT = q{CREATE TABLE t (id varchar(4) COLLATE "C" DEFAULT nextval('s')); SELECT setval('s', 9900);};

for my $holder ('VIEW v AS TABLE t', 'TABLE history (old t[])', 'TABLE p (id varchar(4) COLLATE "C"); ALTER TABLE t INHERIT p')
{
	schema_with("$SHORT CREATE $holder");
	is(finds($session, 's nearly_exhausted', qr/ends at 9999/, $holder), q{}, "$holder: no cure that would fail");
}
schema_with("$SHORT CREATE TABLE c () INHERITS (t)");
cured($session, 's nearly_exhausted', qr/ends at 9999/, 'a short text with a child');
is($session->query("$INSERT, pg_collation_for(id)"), '9901|"C"', 'which keeps its collation');

# The column was widened, and the sequence was not.
for my $case (pairs 1_000_000_000 => 'narrow_sequence', 2**31 - 1 => 'nearly_exhausted')
{
	new_schema($session,
		"CREATE TABLE t (id serial); ALTER TABLE t ALTER id TYPE bigint; SELECT setval('t_id_seq', ${\ $case->key})");
	cured($session, 't_id_seq ' . $case->value, qr/ends at 2147483647/, 'an integer sequence at ' . $case->key);
	is($session->query(q{SELECT FROM setval('t_id_seq', 2147483647);} . $INSERT), "\n2147483648", 'which then goes on');
}

sub trigger
{
	my ($body, $arguments) = @_;

	return "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS \$\$ DECLARE r record; BEGIN $body; RETURN NEW; END \$\$;
		CREATE TRIGGER x BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION f(" . ($arguments // q{}) . ')';
}

my $TRIGGERED = "CREATE TABLE t ($KEY, at timestamptz, parent_id bigint); INSERT INTO t VALUES (50);
	CREATE PROCEDURE scramble(INOUT id bigint) LANGUAGE sql AS 'SELECT 5'; CREATE PROCEDURE note(id bigint) LANGUAGE sql AS '';";

for my $body (
	['NEW.id := NEW.id * 7919 % 1000003'],
	["IF true THEN -- scramble\n new.\"id\" = NEW.id # 99; END IF"],
	['SELECT now(), 5 INTO NEW.at, NEW.id'],
	[q{NEW.id := nextval('s') * 1000 + 7}],
	[ 'NEW := jsonb_populate_record(NEW, jsonb_build_object(TG_ARGV[0], 5))', q{'id'} ],
	['CALL note(NEW.id); CALL scramble(NEW.id)'],
	['FOR NEW.id IN SELECT 5 LOOP END LOOP'],
	['NEW := scrambled(NEW)'],
	['DECLARE n ALIAS FOR NEW; BEGIN n.id := 5; END'],
	['r := NEW; r.id := 5; RETURN r'])
{
	schema_with($TRIGGERED . trigger(@{$body}));
	is(finds($session, 's not_checked', qr/trigger may replace/, $body->[0]), q{}, "$body->[0]: no cure");
	is($session->query($CATCH_UP), q{}, "$body->[0]: no move");
}
for my $body (
	['NEW.at := now()'],
	['r := NEW; PERFORM r.id; RETURN r'],
	[q{CALL note(NEW.id); RETURN CASE WHEN TG_OP = 'DELETE' THEN OLD ELSE NEW END}],
	[q{IF TG_OP = 'UPDATE' THEN NEW.id := OLD.id; END IF; RETURN coalesce(NEW, OLD)}],
	[q{IF NEW.id IS NULL OR NEW.id = 0 THEN NEW.id := nextval('s'); END IF}],
	[q{NEW.id = coalesce(NEW.id, nextval('s'))}],
	[q{SELECT nextval('s') INTO NEW.id}],
	["NEW.parent_id := NEW.id; -- NEW.id := 5\n PERFORM FROM t WHERE NEW.id = id"],
	[ 'NEW := jsonb_populate_record(NEW, jsonb_build_object(TG_ARGV[0], now()))', q{'at'} ])
{
	schema_with($TRIGGERED . trigger(@{$body}));
	is($session->query($CATCH_UP), 's|1|50', "$body->[0]: replaces nothing");
}

for my $case (
	pairs
	'after the insert' => $TRIGGERED . trigger('UPDATE t SET id = id * 1000 + 7 WHERE id = NEW.id') =~ s/BEFORE/AFTER/r,
	'before it was archived' =>
	  $TRIGGERED . trigger('NEW.id := NEW.id # 99') . '; CREATE TABLE archive (LIKE t INCLUDING ALL); INSERT INTO archive TABLE t',
	'in a column that an argument names' =>
	  $TRIGGERED . trigger(q{EXECUTE format('UPDATE %I SET %I = 5', TG_TABLE_NAME, TG_ARGV[0])}, q{'id'}) =~ s/BEFORE/AFTER/r,
	'by dynamic SQL' => $TRIGGERED
	  . trigger(q{EXECUTE format('UPDATE %I SET (at, id) = (now(), id # 99)', TG_TABLE_NAME)}) =~ s/BEFORE(.*)ROW/AFTER$1STATEMENT/r,
	'on the way to a child' => "CREATE TABLE t ($KEY); CREATE TABLE c () INHERITS (t); INSERT INTO c VALUES (50);"
	  . trigger('NEW.id := NEW.id * 1000; INSERT INTO c VALUES (NEW.*); RETURN NULL'))
{
	schema_with($case->value);
	is($session->query($CATCH_UP), q{}, 'scrambled ' . $case->key . ': no move');
}
for my $update ('t SET at = coalesce(at, now())', 't SET (idx, at) = (1, now())', 't_copy SET at = now(), id = NEW.id')
{
	schema_with($TRIGGERED . trigger("UPDATE $update WHERE id = OLD.id") =~ s/BEFORE/AFTER/r);
	is($session->query($CATCH_UP), 's|1|50', "UPDATE $update replaces nothing");
}

schema_with(
	$TRIGGERED . trigger(q{EXECUTE format('UPDATE %I SET %I = now()', TG_ARGV[0], TG_ARGV[1])}, q{'posts', 'at', 'id'}) =~ s/BEFORE/AFTER/r);
is($session->query($CATCH_UP), 's|1|50', 'nor does a dynamic UPDATE of another table');

my $BURNT = q{CREATE TABLE t (id int DEFAULT nextval('s'), at timestamptz); SELECT setval('s', 2000000000);};

for my $case (
	pairs
	q{} => qr/see seqlocal\.reuse_on_conflict/,
	trigger('NEW.at := now()') => qr/rows\. Upserts cannot give ids back, because trigger x on \w+\.t fires(?!.*reuse_on)/,
	'CREATE FUNCTION ok(int) RETURNS boolean RETURN true; ALTER TABLE t ADD CHECK (ok(id))' =>
	  qr/rows\. Upserts cannot give ids back, because constraint t_id_check(?!.*reuse_on)/)
{
	schema_with($BURNT . $case->key);
	finds($session, 's nearly_exhausted', $case->value, 'burnt ids');
}

for my $call (q{SELECT seqlocal.widen('%s', dry_run => true)}, q{CALL seqlocal.widen_concurrently('%s', max_stall => '20 s')})
{
	new_schema($session, 'CREATE TABLE checked (id serial CHECK (id < 2100000000))');
	like(
		"@{ $session->attempt(sprintf $call, 'checked_id_seq')->{notices} }",
		qr/01000 sequence \w+\.checked_id_seq will still be limited by constraint checked_id_check/,
		"$call names what it cannot lift");
}

new_schema(
	$session, q{CREATE TABLE spent (id serial); ALTER SEQUENCE spent_id_seq MINVALUE -2147483648 RESTART -3;
	CREATE TABLE u (id bigint DEFAULT nextval('spent_id_seq') CHECK (id < 100)); ALTER TABLE u OWNER TO stranger});
like($session->query(q{SELECT seqlocal.widen('spent_id_seq')}), qr/RESTART 2147483648/, q{a stranger's check does not keep widen from the old ids});

done_testing();
