# A server that starts without the library has ordinary sequences, which carry
# on above all that they have issued.

use strict;
use warnings;

use SeqlocalDraws qw(connect_for renew_schema draw warm was_routed has_library);
use SeqlocalTest qw(methods method_settings start_node);
use Test::More;

my $node = start_node('main', conf => method_settings() . 'wal_level = replica');

for my $method (methods())
{
	my $start = "START $method->{start}";

	renew_schema(
		connect_for($node, $method), "
		CREATE SEQUENCE s $start;
		CREATE TABLE t (a $method->{serial} PRIMARY KEY,
			b $method->{integer} GENERATED ALWAYS AS IDENTITY ($start) UNIQUE)");
}

my $INSERT = 'INSERT INTO t SELECT FROM generate_series(1, 1000)';

sub restart_with
{
	my ($libraries, $mode) = @_;

	$node->stop($mode);
	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = '$libraries'");
	$node->start;
	return;
}

# After "immediate", a server without the library replays the library's WAL.
for my $mode (qw(fast immediate))
{
	my (@open, %highest);

	for my $method (methods())
	{
		for my $session (map { connect_for($node, $method) } 1, 2)
		{
			$session->query($INSERT);
			$highest{$method} = warm($session, 's', $method);
			push @open, $session;
		}
	}
	restart_with(q{}, $mode);

	for my $method (methods())
	{
		my $session = connect_for($node, $method);
		my $gap = draw($session, 's') - $highest{$method};
		my $name = "$method, $mode";

		ok($gap > 0 && $gap % $method->{step} == 0,
			"$name: the sequence carries on, by whole steps");
		is($gap, $method->{step}, "$name: and skips nothing") if $method->{transactional};
		$session->query($INSERT);
		ok(!was_routed($session, 't_a_seq'), "$name: serial and identity work");
		is(has_library($session), 0, "$name: all without the library");
		$highest{$method} = draw($session, 's', 5);
	}
	restart_with('seqlocal', 'immediate');

	cmp_ok(draw(connect_for($node, $_), 's'),
		'>', $highest{$_}, "$_, $mode: and again with the library back")
	  for methods();
}

# Other tests share the installation, so the functions are pointed at a missing
# file, rather than the file deleted.
$node->safe_psql(
	'postgres', q{
	UPDATE pg_proc SET probin = '$libdir/seqlocal_deleted'
	WHERE probin LIKE '%/seqlocal'});
restart_with(q{}, 'fast');

for my $method (methods())
{
	is( connect_for($node, $method)
		  ->script($INSERT, 'ALTER SEQUENCE s RESTART', q{SELECT nextval('s')}),
		$method->{start},
		"$method: with the file deleted, sequences work");
}
is($node->psql('postgres', 'DROP EXTENSION seqlocal'),
	0, 'and the extension can be dropped');
is($node->safe_psql('postgres', 'SELECT count(*) FROM pg_seclabel'),
	3 * methods(), 'which leaves the labels');
$node->safe_psql('postgres',
	q{DELETE FROM pg_seclabel WHERE provider = 'seqlocal'});
is(draw(connect_for($node, $_), 's'),
	$_->value(2), "$_: they can be deleted by hand")
  for methods();

done_testing();
