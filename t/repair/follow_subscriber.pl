# A subscriber's sequences follow its first copy, and each transaction after it.

use strict;
use warnings;

use PostgreSQL::Test::Utils;
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $PREPARED = 'max_prepared_transactions = 2';
my $publisher = start_node('publisher', init => { allows_streaming => 'logical' },
	conf => "$PREPARED\nlogical_decoding_work_mem = 64kB");
my $subscriber = start_node('subscriber', conf => "$PREPARED\ntrack_counts = off");
my ($remote, $local) = map { connect_to($_) } $publisher, $subscriber;
my @TABLES = qw(keyed parted tenants wide);

$_->query(
	q{CREATE TABLE keyed (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, k int DEFAULT 1);
	  CREATE TABLE parted (id serial PRIMARY KEY, k int DEFAULT 1) PARTITION BY HASH (id);
	  CREATE TABLE even PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	  CREATE TABLE odd PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	  CREATE TABLE tenants (id serial, k int DEFAULT 1, PRIMARY KEY (k, id));
	  CREATE TABLE wide (id bigserial PRIMARY KEY, k int DEFAULT 1 CHECK (id > round(-1.5)));
	  CREATE TABLE narrow (wide bigint REFERENCES wide); CREATE INDEX ON narrow ((wide::int))})
  for $remote, $local;

sub insert
{
	my ($rows) = @_;

	return join q{}, map { "INSERT INTO $_ (k) SELECT g FROM generate_series(1, $rows) g;" } @TABLES;
}

sub positions
{
	return $local->query(
		q{SELECT string_agg(coalesce(last_value, 0)::text, ' ' ORDER BY sequencename) FROM pg_sequences});
}

sub positions_after
{
	my (@statements) = @_;

	$remote->script(@statements);
	$publisher->wait_for_catchup('s');
	return positions();
}

my $streaming = $local->query('SHOW server_version_num') >= 160_000 ? 'parallel' : 'on';

$remote->query(insert(3000) . 'CREATE PUBLICATION p FOR ALL TABLES WITH (publish_via_partition_root)');
$local->script(
	q{SELECT seqlocal.set_schema_access_method('public', 'ordered', '{keyed_id_seq}')},
	'ALTER DATABASE postgres SET seqlocal.follow_explicit_ids = on',
	"CREATE SUBSCRIPTION s CONNECTION '${\ $publisher->connstr} dbname=postgres' PUBLICATION p
	 WITH (streaming = $streaming, two_phase)");
$subscriber->wait_for_subscription_sync($publisher, 's');
is(positions(), '3000 3000 3000 3000', 'the first copy');
$subscriber->poll_query_until('postgres', q{SELECT subtwophasestate = 'e' FROM pg_subscription})
  or die 'two-phase commit is not enabled';

is(positions_after(insert(1)), '3001 3001 3001 3001', 'single rows');
is(positions_after(insert(1) . 'UPDATE tenants SET k = -k WHERE id > 3000'), '3002 3002 3002 3002', 'a row that is updated at once');
is(positions_after('BEGIN', insert(1000), 'SAVEPOINT s', insert(1000), 'COMMIT'), '5002 5002 5002 5002', 'a streamed transaction');
# The worker finds the limits anew, within the PREPARE.
$local->query('ALTER TABLE narrow SET (fillfactor = 90)');
is(positions_after('BEGIN', insert(1), q{PREPARE TRANSACTION 'p'}, q{COMMIT PREPARED 'p'}), '5003 5003 5003 5003', 'a prepared one');
is(positions_after('UPDATE wide SET id = 6000 WHERE id = 1; UPDATE wide SET k = 0 WHERE id = 6000'), '5003 5003 5003 6000', 'an UPDATE of the id');

is(positions_after(insert(30) . 'DELETE FROM keyed WHERE id > 5003; DELETE FROM wide WHERE id > 5003 AND id < 6000'),
	'5033 5033 5033 6000', 'rows that are deleted at once');

my $log_start = -s $subscriber->logfile;

is( positions_after(map { "INSERT INTO wide VALUES ($_)" } 9_999_999_999, 6001, 6002),
	'5033 5033 5033 6002', 'an id past a limit moves nothing, and later ones are followed');
is(scalar(() = slurp_file($subscriber->logfile, $log_start) =~ /WARNING: +sequence public.wide_id_seq does not follow id 9999999999/g),
	1, 'the log has one warning');

is(positions_after('TRUNCATE keyed, tenants RESTART IDENTITY;' . insert(2)), '2 5035 2 6002', 'TRUNCATE ... RESTART IDENTITY');
is($local->query('INSERT INTO keyed DEFAULT VALUES RETURNING id'), 3, 'the subscriber can take writes');

done_testing();
