package Bench::Rows::Tools;

# The tools, and DDL, among very many objects.

use strict;
use warnings;

use Bench::Figure;

my %CROWDED = (private => 1, in_memory => 1);

# Runs a command for $count numbers, which stand for "%1$s", and commits often
# enough for the lock table.
sub _repeat
{
	my ($count, $command) = @_;

	return "DO \$do\$ BEGIN FOR i IN 1 .. $count LOOP EXECUTE format(\$\$$command\$\$, i);
		IF i % 100 = 0 THEN COMMIT; END IF; END LOOP; END \$do\$";
}

# Each sample has a new backend, whose peak memory counts.
sub _alter
{
	my ($lab, $partitions) = @_;
	my (%runners, %megabytes);

	for my $variant (
		$lab->variants(
			'CREATE TABLE r (id int PRIMARY KEY);
			 CREATE TABLE t (part int, r int REFERENCES r) PARTITION BY LIST (part);'
			  . _repeat($partitions, 'CREATE TABLE t%1$s PARTITION OF t FOR VALUES IN (%1$s)'),
			qw(stock builtin)))
	{
		$runners{ $variant->{name} } = sub {
			my $session = $variant->session;
			my $seconds = $session->seconds('BEGIN; ALTER TABLE t ALTER r SET NOT NULL');

			push @{ $megabytes{ $variant->{name} } }, $session->query(
				q{SELECT substring(pg_read_file('/proc/self/status')
				                   FROM 'VmHWM:\s*(\d+)')::int / 1024.0; ROLLBACK});
			return 1000 * $seconds;
		};
	}

	my %common = (
		table => 'ALTER TABLE without a sequence',
		title => "SET NOT NULL on a foreign key, $partitions partitions",
		compare => 'change',
		columns => [qw(stock builtin)],
		targets => [ [ ['builtin'], within => 1.1, 'stock' ] ]);

	return Bench::Figure->new(%common, unit => 'ms', samples => $lab->interleave(15, %runners)),
	  Bench::Figure->new(%common, unit => 'MB at peak', samples => \%megabytes);
}

sub rows
{
	return {
		%CROWDED,
		name => 'alter',
		measure => sub { map { _alter($_[0], $_ * $_[0]->size(300, 20)) } 1, 10 }
	};
}

1;
