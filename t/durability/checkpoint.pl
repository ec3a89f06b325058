# Recovery starts at the last checkpoint, so the first change to a sequence's
# page after one must be logged: earlier records no longer cover new values,
# and only a record can repair a page that was half written.

use strict;
use warnings;

use Carp qw(croak);
use SeqlocalDraws qw(connect_for renew_schema draw warm);
use SeqlocalTest qw(variants);
use SeqlocalWal qw(start_quiet_node flush_wal crash_by_shutdown);
use Test::More;

my $node = start_quiet_node('main', init => { extra => ['--data-checksums'] });

my @sequences = qw(refilled continued reserved discarded exited redrawn untouched);

for my $method (variants())
{
	renew_schema(connect_for($node, $method),
		map { "CREATE SEQUENCE $_ START $method->{start}" } @sequences);
}

# Leaves each of a method's sequences with values logged ahead.  Returns a
# function that changes each once.  Both note the highest committed values.
sub log_ahead
{
	my ($method, $committed) = @_;
	my ($session, $leaver, $discarder) = map { connect_for($node, $method) } 1 .. 3;

	$committed->{$_} = draw($session, $_) for qw(refilled reserved untouched);
	$committed->{$_} = warm($leaver, $_, $method) for qw(exited redrawn);
	$committed->{discarded} = warm($discarder, 'discarded', $method);
	warm($session, 'continued', $method);

	return sub {
		$committed->{$_} = draw($session, $_) for qw(refilled continued);
		$committed->{reserved} = $session->query(
			q{SELECT last_value FROM seqlocal.reserve('reserved', 3)});
		$discarder->query('DISCARD SEQUENCES');
		$leaver->quit;
		is($session->query("SELECT last_value FROM $_"),
			$committed->{$_}, "$method->{title}, $_: no tail is left out")
		  for qw(discarded exited);
		$committed->{redrawn} = draw($session, 'redrawn', 8);
		$_->quit for $session, $discarder;
	};
}

# Returns a hash of the method's title => sequence => highest committed value.
sub change_after_checkpoint
{
	my %committed;
	my @changes = map { log_ahead($_, $committed{ $_->{title} } = {}) } variants();

	$node->safe_psql('postgres', 'CHECKPOINT');
	$_->() for @changes;
	return %committed;
}

# Overwrites the end of the page, where the sequence's tuple is.
sub tear_page
{
	my ($path) = @_;

	open my $file, '+<:raw', $node->data_dir . "/$path" or croak "$path: $!";
	seek $file, -512, 2 or croak "$path: $!";
	print {$file} "\xA5" x 512;
	close $file or croak "$path: $!";
	return;
}

sub carries_on
{
	my ($method, $committed, $name, @names) = @_;
	my $session = connect_for($node, $method);

	for my $sequence (@names)
	{
		my $before = $committed->{ $method->{title} }{$sequence};
		my $result = $session->attempt("SELECT nextval('$sequence')");
		my $next = $result->{message} // $result->{rows}[0][0];

		ok(!$result->{state} && $next > $before,
			"$method->{title}, $sequence: $name")
		  or diag("committed $before, then got: $next");
	}
	$session->quit;
	return;
}

my %committed = change_after_checkpoint();
crash_by_shutdown($node);
carries_on($_, \%committed, 'carries on after a crash', @sequences)
  for variants();

%committed = change_after_checkpoint();

# The server writes a page only after flushing the WAL up to the page's LSN.
flush_wal($node);
my $paths = $node->safe_psql('postgres',
	'SELECT pg_relation_filepath(seqrelid) FROM pg_sequence');
$node->stop('immediate');
tear_page($_) for split /\n/, $paths;
$node->start;

for my $method (variants())
{
	# Only the return of a tail changes the page without a draw.
	carries_on(
		$method, \%committed,
		'a torn page is repaired',
		qw(refilled continued reserved redrawn),
		$method->{blocks} ? qw(discarded exited) : ());
	like(
		connect_for($node, $method)->attempt(q{SELECT nextval('untouched')})
		  ->{message},
		qr/invalid page in block 0/,
		"$method->{title}: a page that no record repairs is seen to be torn");
}

done_testing();
