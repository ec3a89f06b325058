# A committed value does not come back after a crash, even if somebody else has
# logged an image of the sequence's page.  A builtin sequence's does.

use strict;
use warnings;

use SeqlocalDraws qw(connect_for renew_schema draw warm);
use SeqlocalTest qw(builtin_method variants);
use SeqlocalWal qw(start_quiet_node flush_wal crash_by_shutdown);
use Test::More;

my $node = start_quiet_node('main');
$node->safe_psql('postgres',
	q{CREATE FUNCTION log_page_image(regclass) RETURNS void AS 'page_image' LANGUAGE C STRICT}
);

# Each takes a session, the sequence that has the key's name, and its method, and
# returns the last value that it committed.
my %workload = (
	between_statements => sub {
		my ($session, $sequence) = @_;

		draw($session, $sequence);
		$session->query("SELECT public.log_page_image('$sequence')");
		return draw($session, $sequence, 5);
	},
	within_statement => sub {
		my ($session, $sequence) = @_;

		return $session->query(
			"SELECT max(id) FROM (
				SELECT nextval('$sequence'),
					CASE WHEN g = 2 THEN public.log_page_image('$sequence') END
				FROM generate_series(1, 6) g) d (id)");
	},
	by_another_backend => sub {
		my ($session, $sequence, $method) = @_;

		draw($session, $sequence);
		$node->safe_psql('postgres',
			"SELECT log_page_image('$method->{schema}.$sequence')");
		return draw(connect_for($node, $method), $sequence, 5);
	},
	after_heavy_use => sub {
		my ($session, $sequence, $method) = @_;

		warm($session, $sequence, $method);
		$session->query("SELECT public.log_page_image('$sequence')");
		return draw(connect_for($node, $method), $sequence, 5);
	});

my @methods = (builtin_method(), variants());
my %last;
for my $method (@methods)
{
	my $session = connect_for($node, $method);

	renew_schema($session,
		map { "CREATE SEQUENCE $_ START $method->{start}" } keys %workload);
	$last{ $method->{title} }{$_} = $workload{$_}->($session, $_, $method)
	  for keys %workload;
}

flush_wal($node);
crash_by_shutdown($node);

for my $method (@methods)
{
	my $session = connect_for($node, $method);

	for my $sequence (sort keys %workload)
	{
		my ($next, $last) = (draw($session, $sequence), $last{ $method->{title} }{$sequence});

		$method eq 'builtin'
		  ? cmp_ok($next, '<=', $last, "builtin repeats: $sequence")
		  : $method->resumes_ok($next, $last, "$method->{title} goes on: $sequence");
	}
}

done_testing();
