# The high-water mark, and a position that seqlocal.advance has vouched for, hold
# over a crash even if no WAL record covered the position when they found it.

use strict;
use warnings;

use SeqlocalDraws qw(connect_to draw);
use SeqlocalWal
  qw(start_quiet_node crash_by_shutdown flush_wal records_written_by);
use Test::More;

# Each returns a value that the sequence must never give again.
my %SEAL = (
	mark => q{CALL seqlocal.high_water_mark('@')},
	advance => q{SELECT seqlocal.advance('@', 5)});

# A builtin sequence's first draw leaves a log_cnt of 32.  Using all of that up
# leaves a zero, which proves no more than any other count.
my @COUNTS = (10, 32);

my @SEQUENCES = map { ("mark_$_", "advance_$_") } @COUNTS;

sub create_and_draw
{
	my ($session, $persistence) = @_;

	$session->script("CREATE $persistence SEQUENCE $_", "SELECT nextval('$_')")
	  for @SEQUENCES;
	return;
}

# Returns a hash of sequence => value.
sub draw_and_seal
{
	my ($session) = @_;
	my %sealed;

	for my $sequence (@SEQUENCES)
	{
		my ($tool, $count) = split /_/, $sequence;

		draw($session, $sequence, $count);
		$sealed{$sequence} = $session->query($SEAL{$tool} =~ s/@/$sequence/r);
	}
	return \%sealed;
}

for my $level (qw(replica minimal))
{
	my $node = start_quiet_node($level, conf => "wal_level = $level");
	my $admin = connect_to($node);

	create_and_draw($admin, q{});
	$admin->query('CREATE DATABASE set_logged');
	$admin->query("CREATE DATABASE $_ TEMPLATE postgres STRATEGY $_")
	  for qw(file_copy wal_log);

	my %session =
	  map { $_ => connect_to($node, database => $_) } qw(set_logged file_copy wal_log);

	$session{set_logged}->query('CREATE EXTENSION seqlocal');
	create_and_draw($session{set_logged}, 'UNLOGGED');
	$session{set_logged}->query("ALTER SEQUENCE $_ SET LOGGED") for @SEQUENCES;

	my %sealed = map { $_ => draw_and_seal($session{$_}) } keys %session;

	flush_wal($node);
	crash_by_shutdown($node);
	for my $database (sort keys %sealed)
	{
		my $session = connect_to($node, database => $database);

		cmp_ok(draw($session, $_), '>', $sealed{$database}{$_}, "$level, $database: $_")
		  for @SEQUENCES;
	}

	$admin = connect_to($node);
	$admin->query('CREATE SEQUENCE idle');
	draw($admin, 'idle');
	my $records = records_written_by($node,
		sub { $admin->script(($SEAL{mark} =~ s/@/idle/r) x 5) });
	cmp_ok($records->{sequence}, '<=', 1, "$level: polling an idle sequence logs once");
	$node->stop;
}

done_testing();
