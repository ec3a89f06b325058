package Bench::Rows::Upserts;

# Eight clients upsert single rows, of which 95% conflict.

use strict;
use warnings;

use Bench::Figure;

my @TABLE = ('CREATE TABLE t (id bigserial PRIMARY KEY, k bigint UNIQUE, n int)',
	'INSERT INTO t (k) SELECT generate_series(1, 1000)');
my $SCRIPT = <<'SQL';
\set k CASE WHEN random(1, 100) <= 95 THEN random(1, 1000) ELSE random(1001, 1000000000000) END
INSERT INTO t (k, n) VALUES (:k, 1) ON CONFLICT (k) DO UPDATE SET n = excluded.n;
SQL
my $ON = 'seqlocal.reuse_on_conflict=on';

sub _upserts
{
	my ($lab) = @_;
	my ($stock, $ordered, $blocks) = $lab->variants(\@TABLE, qw(stock ordered seqlocal));
	my @runs = (
		[ stock => $stock ],
		[ 'ordered, off' => $ordered ],
		[ ordered => $ordered, $ON ],
		[ seqlocal => $blocks, $ON ],
		[ 'seqlocal, unordered' => $blocks, $ON, 'seqlocal.statement_order=off' ]);
	my $each = $lab->size(1000, 100);
	my (%runners, %ids);

	for my $run (@runs)
	{
		my ($name, $variant, @settings) = @{$run};

		$runners{$name} = sub {
			$variant->query('DELETE FROM t WHERE k > 1000', q{SELECT setval('t_id_seq', 1000)});

			my $rate = $variant->pgbench($SCRIPT, qw(--client=8 --protocol=prepared),
				"--transactions=$each", @settings);

			push @{ $ids{$name} },
			  $variant->query("SELECT (last_value - 1000) * 100.0 / (8 * $each) FROM t_id_seq");
			return $rate;
		};
	}

	my %common = (
		table => 'Upserts, with reuse_on_conflict',
		title => '8 clients, 95% conflicts',
		columns => [ map { $_->[0] } @runs ]);

	return Bench::Figure->new(
		%common,
		unit => 'statements a second',
		rate => 1,
		compare => 'ratio',
		samples => $lab->interleave(41, %runners),
		targets => [ [ [ map { $_->[0] } @runs[ 2 .. $#runs ] ], faster => 0.97, 'stock' ] ]),
	  Bench::Figure->new(
		%common,
		unit => 'ids for 100 statements',
		samples => \%ids,
		targets => [
			[ ['ordered'], within => 0.25, 'stock' ],
			[ ['seqlocal, unordered'], within => 0.06, 'stock' ]
		]);
}

sub rows
{
	return { name => 'upserts', measure => \&_upserts, apart => 1 };
}

1;
