# Random schemas with limits somewhere.  The oracle draws until an insert fails.
# metrics must have had the right number, health must have warned before, and
# catch_up and following must stop short of that.  SEQLOCAL_SEED and SEQLOCAL_RUNS
# choose the schemas.

use strict;
use warnings;

use Dice;
use HealthReport qw(new_schema);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main', conf => 'fsync = off');
my $session = connect_to($node);

# Each id goes into every table.  Returns how many did, up to a maximum.
$session->query(<<'SQL');
CREATE FUNCTION public.fill(most int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    new_id bigint;
BEGIN
    FOR done IN 0 .. most - 1 LOOP
        BEGIN
            INSERT INTO t DEFAULT VALUES RETURNING id INTO new_id;
            INSERT INTO u (id) VALUES (new_id);
            INSERT INTO v (id) VALUES (new_id);
        EXCEPTION WHEN data_exception OR check_violation THEN
            RETURN done;
        END;
    END LOOP;
    RETURN most;
END
$$
SQL

# What stops ids at about $n, which is negative for a descending sequence.  A
# limit that cannot be chosen is at 32767, so every $n lies near that.
sub grammar
{
	my ($dice, $sign) = @_;
	my ($before, $after) = $sign > 0 ? qw(< >) : qw(> <);
	my $n = sub { $sign * $dice->between(32_500, 33_000) };

	return {
		n => [$n],
		x => [ '@', '@', '@::numeric', '(@ + 0)', '@::float8' ],
		test => [
			"<x> $before <n>", "<x> $before= <n>", "<n> $after <x>", "NOT (<x> $after <n>)",
			"<x> BETWEEN SYMMETRIC $sign AND <n>", 'abs(@) < abs(<n>)', "\@::numeric * 3 $before 3 * <n>",
			"\@ / 10 $before <n> / 10", '@::smallint IS NOT NULL', "(<test> AND <test>)", "(<test> OR <test>)",
			"(\@ IS NULL OR <test>)", "(<test> OR \@ = $sign * 99999)", "(<test> AND \@ % 1 = 0)",
			sub { my $at = $n->(); "\@ NOT BETWEEN SYMMETRIC $at AND $at + $sign * " . $dice->between(1, 9) },
			"CASE WHEN \@ $before <n> THEN true ELSE false END"
		],
		check => [ '<test>', '<test>', '<test> AND k IS NOT NULL', '<test> AND k > 0' ],
		cast => [ '@::smallint', "(\@ + $sign * (2147483647 - abs(<n>)))::int", '@::int * 65536', '@::smallint + k' ]
	};
}

# Partitions that cover the ids up to some point, perhaps with a gap
sub partitions
{
	my ($dice, $table, $sign) = @_;
	my @cuts = sort { $a <=> $b } map { 32_400 + 100 * $_ + $dice->between(0, 90) } 1 .. $dice->between(1, 4);
	my ($from, @sql) = (0);

	for my $cut (@cuts)
	{
		my ($low, $high) = $sign > 0 ? ($from, $cut) : (-$cut, -$from);
		my $name = "${table}_$cut";

		push @sql, "CREATE TABLE $name PARTITION OF $table FOR VALUES FROM ($low) TO ($high)";
		$sql[-1] .= " PARTITION BY HASH (id); CREATE TABLE ${name}_0 PARTITION OF $name FOR VALUES WITH (MODULUS 1, REMAINDER 0)"
		  if $dice->percent(20);
		$from = $cut + ($dice->percent(25) ? $dice->between(1, 8) : 0);
	}
	push @sql, "CREATE TABLE ${table}_rest PARTITION OF $table DEFAULT" if $dice->percent(20);
	return @sql;
}

sub table
{
	my ($dice, $name, $sign, $tie) = @_;
	my $expand = sub { $dice->expand(grammar($dice, $sign), $_[0]) =~ s/@/$_[1]/gr };
	my $type = $dice->weighted(bigint => 6, int => 3, smallint => 1, domain => 2);
	my $is_parted = $type =~ /^(?:big)?int$/ && $dice->percent(40);
	my @sql;

	if ($type eq 'domain')
	{
		$type = "${name}_type";
		push @sql, "CREATE DOMAIN ${name}_base AS bigint CHECK (${\ $expand->('<test>', 'VALUE')})",
		  "CREATE DOMAIN $type AS ${name}_base";
	}
	push @sql, "CREATE TABLE $name (k int DEFAULT 1, id $type PRIMARY KEY $tie"
	  . ($dice->percent(15) ? ", g int GENERATED ALWAYS AS (${\ $expand->('<cast>', 'id')}) STORED" : q{})
	  . ($is_parted ? ') PARTITION BY RANGE (id)' : ')');
	push @sql, partitions($dice, $name, $sign) if $is_parted;
	push @sql, "ALTER TABLE $name ADD CHECK (${\ $expand->('<check>', 'id')})" if $dice->percent(35);
	push @sql, "CREATE INDEX ON $name ((${\ $expand->('<cast>', 'id')}))" if $dice->percent(15);
	return @sql;
}

my %kinds;

for my $seed (Dice::seeds(100))
{
	my $dice = Dice->new($seed);
	my $sign = $dice->pick(1, 1, -1);
	my $step = $sign * $dice->pick(1, 1, 1, 2, 7);
	my $start = $sign * $dice->between(32_300, 32_400);
	my $sql = join ";\n",
	  "CREATE SEQUENCE s INCREMENT $step ${\ ($sign > 0 ? 'MAX' : 'MIN')}VALUE ${\ ($sign * $dice->between(32_600, 33_500))}",
	  'ALTER SEQUENCE s SET ACCESS METHOD ' . $dice->pick(qw(builtin ordered)),
	  table($dice, 't', $sign, q{DEFAULT nextval('s')}),
	  table($dice, 'u', $sign, $dice->pick('REFERENCES t', q{DEFAULT nextval('s')})),
	  table($dice, 'v', $sign, $dice->pick('REFERENCES t', 'REFERENCES u'));
	my $schema = new_schema($session, $sql);
	my $rewind = "TRUNCATE t, u, v; SELECT FROM setval('s', $start);";
	my ($left, $name) = split /\|/,
	  $session->query("$rewind SELECT values_left, limited_by FROM seqlocal.metrics WHERE sequence = 's'::regclass") =~ s/\A\n//r;
	my $fit = $session->query('SELECT fill(2000)');
	my $last = $start + $fit * $step;
	my %got = (left => $left);

	$kinds{ $name =~ /^(constraint|index|the \w+|M)/ ? $1 : 'type' }++;
	$got{warned} = $session->query(
		"TRUNCATE t, u, v; SELECT FROM setval('s', $last - $step);
		 SELECT count(*) FROM seqlocal.health('$schema') WHERE problem = 'nearly_exhausted'") =~ s/\A\n//r;

	# Rows well within the limit, and one beyond it if the table takes that
	my $within = $start + int($fit / 2) * $step;
	my $import = "INSERT INTO t (id) SELECT generate_series($start, $within, $step);
		DO \$\$ BEGIN INSERT INTO t (id) VALUES ($last + 12 * $step); EXCEPTION WHEN OTHERS THEN END \$\$;";

	$session->query("$rewind $import SELECT seqlocal.catch_up('$schema')");
	$got{catch_up} = $session->query('SELECT fill(2000)');
	$session->query("SET LOCAL seqlocal.follow_explicit_ids = on; $rewind $import");
	$got{following} = $session->query('SELECT fill(2000)');

	is_deeply(\%got, { left => $fit, warned => 1, map { $_ => $fit - int($fit / 2) } qw(catch_up following) }, "seed $seed")
	  or diag "$sql;\n-- from $start, limited by $name: ", explain \%got;
	$session->query('DROP TABLE t, u, v; DROP SEQUENCE s');
}
is(join(q{,}, sort keys %kinds), 'M,constraint,index,the expression,the partitions,type', 'each kind of limit came first')
  if !$ENV{SEQLOCAL_RUNS};

done_testing();
