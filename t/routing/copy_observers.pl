# Other extensions' utility hooks see a COPY, whichever library loads first.

use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use SeqlocalTest qw(methods skip_for_lack_of start_node);
use WireSession;

my $COPY = 'COPY t (n) FROM STDIN';

# extension => [its set-up, a check of what it saw of $COPY]
my %observers = (
	pg_stat_statements => [
		'SELECT pg_stat_statements_reset()',
		sub {
			my ($session, undef, $name) = @_;

			is( $session->query(
					"SELECT calls, rows FROM pg_stat_statements WHERE query = '$COPY'"),
				'1|1000',
				"$name: the statement and its rows are counted");
		}
	],
	pgaudit => [
		q{SET pgaudit.log = write; SET pgaudit.log_relation = on;
		  SET pgaudit.log_client = on; SET pgaudit.log_level = notice},
		sub {
			my (undef, $result, $name) = @_;

			like(
				"@{ $result->{notices} }",
				qr/AUDIT: SESSION,\d+,1,WRITE,\w+,TABLE,public\.t,\Q$COPY\E/,
				"$name: the statement and its table are logged");
		}
	],);

my $node = start_node('main', conf => "seqlocal.max_age = '1h'");

# $routed says whether the order of the libraries lets seqlocal run the COPY.
sub check_copy
{
	my ($method, $observer, $routed, $name) = @_;
	my ($setup, $check) = @{ $observers{$observer} };
	my $session = WireSession->new($node, %{ $method->{parameters} });

	$session->query(
		"CREATE EXTENSION $observer;
		 CREATE TABLE t (a serial, b int GENERATED ALWAYS AS IDENTITY (START 5001),
		                 n int);
		 INSERT INTO t (n) SELECT generate_series(1, 200); $setup");

	$check->(
		$session,
		$session->attempt($COPY, copy => join q{}, map { "$_\n" } 201 .. 1200),
		$name);

	is($session->query(q{SELECT currval('t_a_seq'), currval('t_b_seq'), lastval()}),
		'1200|6200|6200', "$name: currval and lastval follow the COPY");
	is( $session->query(
			'INSERT INTO t (n) VALUES (1201);
			 SELECT count(*) FROM t WHERE a = n AND b = 5000 + n'),
		1201,
		"$name: values are consecutive before, during and after it");

	is( $session->query(
			q{SELECT available FROM seqlocal.status() WHERE feature = 'copy'}),
		$routed ? 't' : 'f',
		"$name: status() tells whether COPY is routed");
	is($session->query('SELECT DISTINCT served FROM seqlocal.stats'),
		$routed ? 1201 : 201, "$name: and is right");

	$session->query("DROP TABLE t; DROP EXTENSION $observer");
	$session->quit;
	return;
}

sub check_order
{
	my ($observer, @libraries) = @_;
	my $list = join q{,}, @libraries;

	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$list'");
	$node->restart;

	# A transactional method refuses a COPY that is not routed.
	my $routed = $libraries[0] eq 'seqlocal';

	check_copy($_, $observer, $routed, "$_, loading $list")
	  for grep { $routed || !$_->{transactional} } methods('counting');
	return;
}

my ($libraries) = run_command([qw(pg_config --pkglibdir)]);

for my $observer (sort keys %observers)
{
  SKIP:
	{
		skip_for_lack_of($observer, 5 * (methods('counting') + methods('consecutive')))
		  unless -e "$libraries/$observer.so";

		check_order($observer, 'seqlocal', $observer);
		check_order($observer, $observer, 'seqlocal');
	}
}

done_testing();
