package Bench::Rows::Memory;

# How a backend's memory grows with calls, with dropped sequences and with the
# sequences that it has used.

use strict;
use warnings;

use Bench::Figure;
use Bench::Sql;
use Bench::Variant;

my @METHODS = @Bench::Variant::METHODS;

# The bytes that the extension has allocated, and the whole backend.
sub _memory
{
	my ($session) = @_;
	my @bytes = split /[|]/, $session->query(
		q{SELECT sum(total_bytes) FILTER (WHERE name LIKE 'seqlocal%'
		                                     OR ident LIKE 'seqlocal%'),
		         sum(total_bytes)
		  FROM pg_backend_memory_contexts});

	return map { $_ || 0 } @bytes;
}

# Reports how much memory a statement adds, for each method and, to show the
# server's own share, for builtin sequences.  Options:
#   title
#   setup    what another connection runs first
#   warm_up  what the measured connection runs first
#   sql
#   per      the number of sequences to divide by, if any
#   limit    the most that the extension should add
sub _added
{
	my ($lab, %options) = @_;
	my (%own, %whole);

	for my $method ('builtin', @METHODS)
	{
		my $variant = $lab->isolated_variant($method, 'CREATE SEQUENCE s');
		my $session = $variant->session;

		$variant->query($options{setup}) if $options{setup};
		$session->query($_)
		  for Bench::Sql::tight(100_000), $options{warm_up} // ();

		# Reading the view for the first time fills caches of its own.
		_memory($session);
		my @before = _memory($session);
		$session->query($options{sql});
		my @after = _memory($session);

		die "found none of the extension's memory contexts\n"
		  if !$after[0] && $method ne 'builtin';
		($own{$method}, $whole{$method}) =
		  map { [ ($after[$_] - $before[$_]) / ($options{per} // 1) ] } 0, 1;
		$lab->progress;
	}

	my %common = (
		table => 'Memory',
		unit => $options{per} ? 'bytes a sequence' : 'bytes of growth');
	return Bench::Figure->new(
		%common,
		title => "$options{title}: the extension",
		targets => [ { of => \@METHODS, limit => $options{limit} } ],
		samples => \%own),
	  Bench::Figure->new(
		%common,
		title => "$options{title}: the whole backend",
		samples => \%whole);
}

sub _calls
{
	my ($lab) = @_;
	my $millions = $lab->size(10, 1);

	return _added(
		$lab,
		title => "$millions million calls",
		sql => Bench::Sql::tight(1_000_000) x $millions,
		limit => 0);
}

sub _cycles
{
	my ($lab) = @_;
	my $cycles = $lab->size(3000, 300);
	my $cycle = q{
		CREATE SEQUENCE brief;
		PERFORM nextval('brief'::text) FROM generate_series(1, 20);
		DROP SEQUENCE brief};

	return _added(
		$lab,
		title => "$cycles cycles of create, draw and drop",
		warm_up => Bench::Sql::loop(100, 1, $cycle),
		sql => Bench::Sql::loop($cycles, 1, $cycle),
		limit => 0);
}

sub _sequences
{
	my ($lab) = @_;
	my $count = $lab->size(10_000, 500);

	return _added(
		$lab,
		title => "$count sequences used",
		setup => Bench::Sql::create_many($count),
		sql => Bench::Sql::touch_many($count),
		per => $count,
		limit => 511);
}

sub rows
{
	return (
		'memory-calls' => \&_calls,
		'memory-drops' => \&_cycles,
		'memory-sequences' => \&_sequences);
}

1;
