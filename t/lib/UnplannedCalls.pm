package UnplannedCalls;

# Statements that reach nextval, currval, lastval or setval without going
# through the planner, where the library cannot route the call.
#
# Each call reports itself in a notice, "function sequence value", so that a
# test sees values that no result shows, also those of a statement that fails.

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(install_unplanned unplanned_places unplanned c_draws c_draw
  seen calls_seen);

# In each, "?" stands for the sequence.
my %CALLS = (
	nextval => 'nextval(?)',
	currval => 'currval(?)',
	lastval => 'lastval()',
	setval => 'setval(?, 7)');

# The expression that makes a call and reports it.  $sequence is an expression.
sub seen
{
	my ($function, $sequence, $prefix) = @_;
	my $call = ($prefix // q{}) . $CALLS{$function} =~ s/\?/$sequence/r;

	return "kit.seen('$function', $sequence, $call)";
}

# The calls that a WireSession result reports: [function, sequence, value] each
sub calls_seen
{
	my ($result) = @_;

	return map { [ (split)[ 1 .. 3 ] ] }
	  grep { /^00000 [a-z]+val / } @{ $result->{notices} };
}

my $COMMON_SQL = <<'SQL';
CREATE SCHEMA kit;
GRANT ALL ON SCHEMA kit TO PUBLIC;
SET LOCAL search_path = kit;
ALTER DEFAULT PRIVILEGES IN SCHEMA kit GRANT ALL ON TABLES TO PUBLIC;
CREATE EXTENSION autoinc;
CREATE EXTENSION file_fdw;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE FUNCTION seen(f text, s regclass, v bigint) RETURNS bigint
  LANGUAGE plpgsql AS $$BEGIN RAISE NOTICE '% % %', f, s, v; RETURN v; END$$;
CREATE FUNCTION alias_nextval(regclass) RETURNS bigint
  LANGUAGE internal STRICT AS 'nextval_oid';
CREATE FUNCTION alias_currval(regclass) RETURNS bigint
  LANGUAGE internal STRICT AS 'currval_oid';
CREATE FUNCTION alias_lastval() RETURNS bigint
  LANGUAGE internal STRICT AS 'lastval';
CREATE FUNCTION alias_setval(regclass, bigint) RETURNS bigint
  LANGUAGE internal STRICT AS 'setval_oid';
CREATE TABLE copied (n bigint);
CREATE TABLE parted (n bigint) PARTITION BY LIST (n);
SQL

sub _objects_for_function
{
	my ($f) = @_;
	my ($column, $value, $new) = map { seen($f, $_) } qw(s VALUE NEW.s);

	return <<~"SQL";
		CREATE TABLE check_$f (s regclass CHECK ($column IS NOT NULL), n bigint);
		CREATE DOMAIN domain_$f AS regclass CHECK ($value IS NOT NULL);
		CREATE TABLE when_$f (s regclass, n bigint);
		CREATE TRIGGER never BEFORE INSERT ON when_$f FOR EACH ROW
		  WHEN ($new IS NULL) EXECUTE FUNCTION suppress_redundant_updates_trigger();
		SQL
}

# These look the sequence up at each draw, so it need not exist yet.  Before
# version 16 file_fdw evaluates no defaults, and a domain's CHECK draws instead.
sub _objects_for_sequence
{
	my ($s, $has_defaults) = @_;
	my $draw = seen(nextval => "'$s'::text::regclass");
	my ($check, $default, $option) =
	  $has_defaults
	  ? (q{}, "DEFAULT $draw", q{, default 'y'})
	  : ("CHECK ($draw IS NOT NULL)", q{}, q{});

	return <<~"SQL";
		CREATE TABLE autoinc_$s (id int, n bigint);
		CREATE TRIGGER number BEFORE INSERT ON autoinc_$s FOR EACH ROW
		  EXECUTE FUNCTION autoinc(id, $s);
		CREATE DOMAIN field_$s AS text $check;
		CREATE FOREIGN TABLE file_$s (id field_$s $default) SERVER files
		  OPTIONS (program 'echo y; echo y; echo y' $option);
		SQL
}

# Creates schema "kit".  c_draw will work on the sequences that are named.
sub install_unplanned
{
	my ($node, @sequences) = @_;
	my $has_defaults = $node->pg_version >= 16;

	$node->safe_psql(
		'postgres', join "\n", 'BEGIN;', $COMMON_SQL,
		(map { _objects_for_function($_) } sort keys %CALLS),
		(map { _objects_for_sequence($_, $has_defaults) } @sequences), 'COMMIT');
	return;
}

my $THREE_ROWS = 'FROM generate_series(1, 3)';

# place => a function of the function's name, the quoted sequence, and $beside
my %PLACES = (
	'a CHECK' => sub {
		my ($f, $s, $beside) = @_;
		"INSERT INTO kit.check_$f SELECT $s, $beside $THREE_ROWS";
	},
	'a CHECK of a domain' => sub {
		my ($f, $s, $beside) = @_;
		"SELECT $beside, ${s}::regclass::kit.domain_$f IS NULL $THREE_ROWS";
	},
	'a trigger WHEN' => sub {
		my ($f, $s, $beside) = @_;
		"INSERT INTO kit.when_$f SELECT $s, $beside $THREE_ROWS";
	},
	'a partition bound' => sub {
		my ($f, $s) = @_;
		'CREATE TABLE kit.part PARTITION OF kit.parted FOR VALUES IN ('
		  . seen($f, $s)
		  . '); DROP TABLE kit.part';
	},
	'a table rewrite' => sub {
		my ($f, $s) = @_;
		"CREATE TABLE kit.rewritten AS SELECT 0 n $THREE_ROWS; "
		  . 'ALTER TABLE kit.rewritten ALTER n TYPE bigint USING '
		  . seen($f, $s)
		  . '; DROP TABLE kit.rewritten';
	},
	'the WHERE of COPY' => sub {
		my ($f, $s) = @_;
		q{COPY kit.copied FROM PROGRAM 'seq 3' WHERE }
		  . seen($f, $s)
		  . ' IS NULL';
	},
	'an internal alias' => sub {
		my ($f, $s, $beside) = @_;
		"SELECT $beside, " . seen($f, $s, 'kit.alias_') . " $THREE_ROWS";
	},);

sub unplanned_places
{
	my @places = sort keys %PLACES;

	return @places;
}

# SQL that calls a function on a sequence, a few times at most, in one of those
# places.  Where the place belongs to a planned statement, the expression $beside
# is evaluated before each call.
sub unplanned
{
	my ($place, $function, $sequence, $beside) = @_;

	return $PLACES{$place}->($function, "'$sequence'", $beside // 0);
}

my %C_DRAWS = (
	autoinc => sub {
		my ($s, $beside) = @_;
		"INSERT INTO kit.autoinc_$s (n) SELECT $beside $THREE_ROWS "
		  . "RETURNING kit.seen('nextval', '$s', id)";
	},
	file_fdw => sub {
		my ($s, $beside) = @_;
		"SELECT id, $beside FROM kit.file_$s";
	},);

sub c_draws
{
	my @modules = sort keys %C_DRAWS;

	return @modules;
}

# Like unplanned, for three draws by one of those contrib modules
sub c_draw
{
	my ($module, $sequence, $beside) = @_;

	return $C_DRAWS{$module}->($sequence, $beside // 0);
}

1;
