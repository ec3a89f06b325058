# Random upserts of a lone writer leave what the same writes do with WHERE NOT
# EXISTS on a server without the library.  SEQLOCAL_SEED gives other programs.

use strict;
use warnings;

use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node variants);
use StockServer qw(start_stock_node);
use Test::More;

my $node = start_node('main');
my $stock = start_stock_node('stock');

srand($ENV{SEQLOCAL_SEED} // 1);

sub pick
{
	my (@choices) = @_;

	return $choices[ rand @choices ];
}

# Returns an upsert, and the statements that do the same without one.
sub random_write
{
	my %seen;
	my @keys = grep { !$seen{$_}++ } map { int rand 60 } 0 .. pick(0, 0, 3, 20);
	my $updates = pick(0, 1);
	my $rows = pick('VALUES ' . join(q{,}, map { "($_)" } @keys),
		'SELECT unnest(ARRAY[' . join(q{,}, @keys) . '])');

	return "INSERT INTO t (k) $rows ON CONFLICT "
	  . ($updates ? '(k) DO UPDATE SET n = t.n + 1' : pick(q{}, '(k)') . ' DO NOTHING'),
	  join q{;}, map {
		($updates ? "UPDATE t SET n = n + 1 WHERE k = $_;" : q{})
		  . "INSERT INTO t (k) SELECT $_ WHERE NOT EXISTS (SELECT FROM t WHERE k = $_)"
	  } @keys;
}

sub random_step
{
	my $other = pick(
		(undef) x 8,
		q{SELECT nextval('s')}, q{SELECT nextval('other')}, q{SELECT currval('s')},
		'SELECT lastval()', 'SELECT lastval()', 'DELETE FROM t WHERE k % 5 = ' . int rand 5,
		'BEGIN', 'COMMIT', 'ROLLBACK', 'DISCARD SEQUENCES');

	return $other ? ($other, $other) : random_write();
}

sub outcome
{
	my ($session, $sql) = @_;
	my $result = $session->attempt($sql);

	return join q{ }, $result->{state}, map { @{$_} } @{ $result->{rows} };
}

for my $method (variants('consecutive'))
{
	for my $options ('START 1', 'INCREMENT -3', 'INCREMENT 5 START 10', 'MAXVALUE 30 CYCLE')
	{
		my $ours = connect_to($node, %{ $method->{parameters} }, 'seqlocal.reuse_on_conflict' => 'on');
		my $theirs = connect_to($stock);
		my $key = $options =~ /CYCLE/ ? q{} : 'PRIMARY KEY';
		my (@got, @expected);

		$_->query(
			"DROP TABLE IF EXISTS t; DROP SEQUENCE IF EXISTS s, other;
			 CREATE SEQUENCE s $options; CREATE SEQUENCE other START 5000;
			 CREATE TABLE t (id int $key DEFAULT nextval('s'), k int UNIQUE, n int DEFAULT 0)")
		  for $ours, $theirs;
		for my $step ((map { [ random_step() ] } 1 .. 200),
			map { [ $_, $_ ] } 'COMMIT', 'TABLE t ORDER BY k', q{SELECT nextval('s')})
		{
			push @got, "$step->[0]: " . outcome($ours, $step->[0]);
			push @expected, "$step->[0]: " . outcome($theirs, $step->[1]);
		}
		is_deeply(\@got, \@expected, "$method->{title}, $options");
	}
}

done_testing();
