package Bench::Callgrind;

# Counts the instructions that a backend executes.
#
# The whole server runs under callgrind.  Each call of pg_backend_pid() closes
# one part of a backend's count and starts the next.

use strict;
use warnings;

use Path::Tiny qw(path);

use Bench::System qw(wait_until);

# What these functions of the server cost is a matter of chance: whether the
# client's next message has arrived yet, and how the addresses of COPY's many
# pins of one tuple descriptor fall in a hash table.
my @UNCOUNTED =
  qw(secure_read ResourceOwnerRememberTupleDesc ResourceOwnerForgetTupleDesc);

sub attach
{
	my ($lab) = @_;

	return if $lab->{counted}++;
	for my $cluster (values %{ $lab->{servers} })
	{
		$cluster->restart(
			qw(valgrind --tool=callgrind --quiet --vgdb=no --dump-before=pg_backend_pid),
			map({ "--toggle-collect=$_" } @UNCOUNTED), '--collect-atstart=yes',
			"--callgrind-out-file=$cluster->{directory}/count.%p");
	}
	return;
}

# The total is written last, so it also shows that the file is complete.
sub _total
{
	my ($file) = @_;
	my $total;

	wait_until(
		"callgrind writes $file",
		sub {
			-e $file && (($total) = path($file)->slurp =~ /^totals: (\d+)\n/m);
		});
	return $total;
}

# A call that began before the part did is recorded as no calls, and
# callgrind_annotate would take its cost for the caller's own.
sub _keep_profile
{
	my ($file, $destination) = @_;

	path($destination)->touchpath->spew(path($file)->slurp =~ s/^calls=0 /calls=1 /mgr);
	unlink $file or die "could not remove $file: $!\n";
	return;
}

# Runs a statement so many times to warm up, and as many again to count.
# Part 3 holds nothing but a marker, and part 4 one marker and the statements.
sub _per_statement
{
	my ($variant, $profile, $script, $protocol, $count) = @_;
	my ($first, $last) = ($count + 2, 2 * $count + 4);

	$variant->pgbench(<<~"SCRIPT", '--define=turn=0', "--protocol=$protocol", "--transactions=$last");
		\\set turn :turn + 1
		\\if :turn = 1 or :turn = $first or :turn = $first + 1 or :turn = $last
		SELECT pg_backend_pid();
		\\else
		$script
		\\endif
		SCRIPT

	my ($counted) = glob qq{"$variant->{server}{directory}/count.*.4"}
	  or die "callgrind did not see pg_backend_pid in the server\n";
	my $total = _total($counted) - _total($counted =~ s/4\z/3/r);

	_keep_profile($counted, "$profile.$variant->{name}");
	return $total / $count;
}

# Returns the samples of a figure, and keeps each variant's profile under a name.
sub count
{
	my ($lab, $name, @arguments) = @_;
	my @how = ("$lab->{results}/profiles/$name", splice @arguments, 0, 3);

	return { map { $_->{name} => [ _per_statement($_, @how) ] } @arguments };
}

1;
