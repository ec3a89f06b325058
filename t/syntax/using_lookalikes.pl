# Loading the library must not change how any SQL parses, unless the stock
# grammar stumbles over the word USING in it.
#
# SEQLOCAL_RUNS sets the number of batches, SEQLOCAL_SEED the seed of the first.

use strict;
use warnings;

use Test::More;

use Dice;
use SeqlocalTest qw(start_node);
use TrickySql    qw(lookalike);
use WireSession;

my $BATCH = 1500;

my $node = start_node(
	'main',
	preload => q{},
	init => { extra => [qw(--encoding=UTF8 --locale=C)] },
	conf => "log_statement = none\nlog_min_messages = fatal");
$node->safe_psql(
	'postgres', q{
	CREATE FUNCTION keep_parse(text) RETURNS int
	  AS 'parse_probe' LANGUAGE C STRICT;
	CREATE FUNCTION parses_as_kept(text, int) RETURNS bool
	  AS 'parse_probe' LANGUAGE C STRICT;
});

sub literal
{
	my ($sql) = @_;

	return "\$probe\$$sql\$probe\$";
}

sub complaints
{
	my ($result) = @_;

	return join "\n", @{ $result->{notices} },
	  $result->{state} ? "@{$result}{qw(state message position)}" : ();
}

sub stopped_at_using
{
	my ($result) = @_;

	return $result->{message} =~ /^syntax error at or near "using"$/i;
}

# From version 19 on, strings always conform to the standard.
my $always_conforming =
  $node->safe_psql('postgres', 'SHOW server_version_num') >= 190_000;

for my $seed (Dice::seeds(4))
{
	my $dice = Dice->new($seed);
	my $session = WireSession->new($node,
		standard_conforming_strings => $always_conforming || $seed % 2 ? 'on' : 'off');
	my @texts = map { lookalike($dice) } 1 .. $BATCH;
	my @before =
	  map { $session->attempt('SELECT keep_parse(' . literal($_) . ')') }
	  @texts;
	my $genuine = q{SELECT keep_parse('CREATE SEQUENCE s USING seqlocal')};
	my @states = $session->attempt($genuine)->{state};

	$session->query(q{LOAD 'seqlocal'});
	push @states, $session->attempt($genuine)->{state};
	is_deeply(\@states, [ '42601', q{} ],
		"seed $seed: the rewriter is off at first, and then on");

	my (%count, @changed);
	for my $i (0 .. $#texts)
	{
		my ($text, $before) = ($texts[$i], $before[$i]);

		next if $before->{state} && stopped_at_using($before);

		my $after = $session->attempt(sprintf 'SELECT parses_as_kept(%s, %d)',
			literal($text), $before->{rows}[0][0] // 0);
		my $same = complaints($after) eq complaints($before)
		  && ($before->{state} || $after->{rows}[0][0] eq 't');

		push @changed, join "\n", $text, 'before: ' . complaints($before),
		  'after: ' . complaints($after)
		  unless $same;

		next unless $text =~ /create.*sequence.*using/is;
		$count{ $before->{state} ? 'rejected' : 'accepted' }++;
		$count{noisy}++ if !$before->{state} && @{ $before->{notices} };
	}
	$session->quit;

	is(scalar @changed, 0, "seed $seed: trees, notices and errors are the same")
	  or diag "To repeat: SEQLOCAL_SEED=$seed SEQLOCAL_RUNS=1\n",
	  (sort { length $a <=> length $b } @changed)[0];

	note explain \%count;
	cmp_ok($count{accepted}, '>', $BATCH / 4,
		"seed $seed: many valid texts had all three words");
	cmp_ok($count{noisy}, '>', $BATCH / 20,
		"seed $seed: some of those raised notices");
	cmp_ok($count{rejected}, '>', $BATCH / 20,
		"seed $seed: some invalid texts had all three words");
}

done_testing();
