# Short torture runs: one that switches among the methods whose writers do not
# wait for each other, and one of gapless

use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use SeqlocalTest qw(methods);
use Test::More;

my @ACTIONS = qw(draw_one draw_many copy reserve rollback disconnect
  upsert poll savepoint);

sub torture
{
	my ($crashes, @methods) = @_;
	my @own =
	  @methods > 1
	  ? (qw(move_forward advance), map { ("to_$_", "all_$_") } @methods)
	  : qw(serializable exception prepare unprepare);

	local @ENV{qw(SEED VALUES CRASHES TIME_LIMIT METHODS)} =
	  (1, (@methods > 1 ? 100_000 : 5000) * $crashes, $crashes, 300, "@methods");
	delete local @ENV{qw(CLIENTS WITHOUT_WAL WITHOUT_UNDO)};

	my $passed =
	  IPC::Run::run([qw(test/torture/run --sandboxed)], '>&', \my $output);

	ok($passed, 'the run passes') or diag($output);
	note($output);

	my ($values) = $output =~ /^(\d+) values committed, 0 repeated$/m;
	my ($crashed) = $output =~ /^(\d+) crashes in/m;
	cmp_ok($values, '>=', $ENV{VALUES}, 'the checker saw the values');
	cmp_ok($crashed, '>=', $crashes, 'the server was crashed');

	like($output, qr/^$_ +[1-9]/m, "the clients got to $_") for @ACTIONS, @own;
	like($output, qr/^[1-9]\d* generated tables have [1-9]/m, 'random statements ran too') if @methods == 1;
	return;
}

subtest 'all methods' => \&torture, 8, 'builtin', methods('concurrent');
subtest 'gapless' => \&torture, 5, 'gapless';

done_testing();
