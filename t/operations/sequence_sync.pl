# Publishing sequences, with each method on either side.  The worker that
# synchronizes them sets their positions from C, without a call of setval.

use strict;
use warnings;

use SeqlocalDraws qw(connect_to connect_for renew_schema draw warm);
use SeqlocalTest
  qw(builtin_method methods variants method_named method_settings start_node);
use ServerVersion qw(server_has);
use SnowflakeNodes qw(start_numbered_node node_of problems);
use Test::More;

plan skip_all => 'needs PostgreSQL 19' unless server_has('FOR ALL SEQUENCES', 19);

my $PUBLISHER = 900;
my $SUBSCRIBER = node_of(method_named('snowflake')->{start});

# Both sides need the same options, and these suit every method.
my $STEP = 1024;
my $OPTIONS = "INCREMENT $STEP START " . ((1 << 62) + $PUBLISHER);

my $publisher =
  start_numbered_node('publisher', $PUBLISHER,
	init => { allows_streaming => 'logical' });
my $subscriber = start_node('subscriber',
	conf => method_settings() . "wal_retrieve_retry_interval = 100ms\n");

# A schema for each method of the subscriber has a sequence for each method of the
# publisher.
my @sources = (builtin_method(), methods());
my @targets = (builtin_method(), variants());
my (%remote, %local);
for my $target (@targets)
{
	my $schema = $target->{schema};

	$remote{$schema} = connect_to($publisher, search_path => $schema);
	$local{$schema} = connect_for($subscriber, $target);
	renew_schema($remote{$schema},
		map { "CREATE SEQUENCE from_$_ $OPTIONS USING $_" } @sources);
	renew_schema($local{$schema}, "CREATE TABLE t (id $target->{unchecked})",
		map { "CREATE SEQUENCE from_$_ $OPTIONS OWNED BY t.id" } @sources);
}
$publisher->safe_psql('postgres', 'CREATE PUBLICATION p FOR ALL SEQUENCES');

# The publisher draws $count values, and the subscriber takes blocks, before the
# command has the positions copied.
sub synchronize
{
	my ($title, $count, $command) = @_;
	my %position;

	for my $target (@targets)
	{
		my $schema = $target->{schema};

		for my $sequence (map { "from_$_" } @sources)
		{
			my $last = draw($remote{$schema}, $sequence, $count);

			$position{$schema}{$sequence} =
			  $remote{$schema}->query("SELECT last_value FROM $sequence");
			BAIL_OUT("$sequence lies behind its last value")
			  if $position{$schema}{$sequence} < $last;
			warm($local{$schema}, $sequence, $target);
		}
	}

	$subscriber->safe_psql('postgres', $command);
	$subscriber->poll_query_until('postgres',
		q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel})
	  or BAIL_OUT('the sequences are not synchronized');

	check_subscriber("$title to $_->{title}", $_, $position{ $_->{schema} })
	  for @targets;
	return;
}

sub check_subscriber
{
	my ($title, $method, $positions) = @_;
	my $session = $local{ $method->{schema} };
	my %expected = map { $_ => $positions->{$_} + $STEP } keys %{$positions};

	unless ($method->{counting})
	{
		is(problems($session, $method->{schema}),
			'wrong_node', "$title: health reports the publisher's ids");
		$_ += $SUBSCRIBER - $PUBLISHER for values %expected;
	}
	is_deeply({ map { $_ => draw($session, $_) } keys %expected },
		\%expected, "$title: the next values follow the publisher's");
	is(problems($session, $method->{schema}), q{}, "$title: and then all is well")
	  unless $method->{counting};
	return;
}

my $connection = $publisher->connstr('postgres');
my $REFRESH = 'ALTER SUBSCRIPTION s REFRESH SEQUENCES';

synchronize('a new subscription',
	20_000, "CREATE SUBSCRIPTION s CONNECTION \$\$$connection\$\$ PUBLICATION p");
synchronize('a refresh forward', 20_000, $REFRESH);
synchronize('a refresh backward', 1, $REFRESH);

done_testing();
