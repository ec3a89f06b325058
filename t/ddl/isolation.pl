# The isolation tests of specs/ name seqlocal and turn statement order off.  Here
# those that do not switch methods run for each method, with it on.

use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use SeqlocalTest qw(methods start_node);
use Test::More;

my ($pgxs) = run_command([qw(pg_config --pgxs)]);
my $tester = $pgxs =~ s{makefiles/pgxs\.mk$}{test/isolation/isolationtester}r;
my $node = start_node('main');

# Each spec creates the extension for itself.
$node->safe_psql('postgres', 'DROP EXTENSION seqlocal');

# The output repeats the steps, and with them the method's name.
sub lines_of
{
	my ($output) = @_;

	return [ split /\n/, $output =~ s/USING \K\w+/a method/gr ];
}

sub transcript
{
	my ($name, $method) = @_;
	my $spec = slurp_file("specs/$name.spec");
	my $output;

	$spec =~ s/(?:USING|_method =) \Kseqlocal\b/$method/g
	  or die "$name names no method\n";
	$spec =~ s/statement_order = off/statement_order = on/g;
	IPC::Run::run([ $tester, $node->connstr('postgres') ], \$spec, '>&', \$output)
	  or die "$name: $output\n";
	return lines_of($output);
}

for my $name (map { "concurrent-$_" } qw(alter restart revoke setval))
{
	my $builtin = transcript($name, 'builtin');

	cmp_ok(scalar(grep { /^starting permutation/ } @{$builtin}),
		'>', 5, "$name: the permutations run");
	is_deeply(transcript($name, $_), $builtin, "$name: $_ does as builtin does")
	  for methods(qw(exact consecutive));

	# "newest" asks whether a value lies beyond all others, which it now must.
	my $expected = slurp_file("expected/$name.out") =~ s/^newest\n-+\n\Kf/t/mgr;
	is_deeply(transcript($name, $_),
		lines_of($expected), "$name: statement order changes nothing else for $_")
	  for methods('blocks');
}

done_testing();
