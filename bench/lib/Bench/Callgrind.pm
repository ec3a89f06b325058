package Bench::Callgrind;

# Counts the instructions that a backend executes.
#
# The whole server runs under callgrind.  A backend's count starts when it is
# forked, and each call of pg_backend_pid() closes one part of it and starts
# the next.

use strict;
use warnings;

use File::Basename qw(dirname);
use File::Copy     qw(move);
use File::Path     qw(make_path);

use Bench::System qw(capture read_file wait_until write_file);

# What these functions of the server cost is a matter of chance: whether the
# client's next message has arrived yet, and how the addresses of COPY's many
# pins of one tuple descriptor fall in a hash table.
my @UNCOUNTED =
  qw(secure_read ResourceOwnerRememberTupleDesc ResourceOwnerForgetTupleDesc);

sub attach
{
	my ($cluster) = @_;

	# Filling pgbench's tables under callgrind would take minutes.
	capture(qw(pgbench --initialize --quiet), $cluster->{conninfo});
	$cluster->restart(
		qw(valgrind --tool=callgrind --quiet --vgdb=no),
		'--zero-before=InitPostmasterChild',
		'--dump-before=pg_backend_pid',
		map({ "--toggle-collect=$_" } @UNCOUNTED),
		'--collect-atstart=yes',
		"--callgrind-out-file=$cluster->{directory}/count.%p");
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
			-e $file && (($total) = read_file($file) =~ /^totals: (\d+)\n/m);
		});
	return $total;
}

# A call that began before the part did is recorded as no calls, and
# callgrind_annotate would take its cost for the caller's own.
sub _keep_profile
{
	my ($file, $destination) = @_;

	make_path(dirname($destination));
	write_file($destination, read_file($file) =~ s/^calls=0 /calls=1 /mgr);
	unlink $file or die "could not remove $file: $!\n";
	return;
}

# Instructions for one transaction of a pgbench script.  Options:
#   script        its text
#   protocol      simple or prepared
#   warm_up       how many transactions to run first
#   transactions  how many to count
#   profile       where to keep callgrind's profile of those
sub per_transaction
{
	my ($variant, %options) = @_;
	my $directory = $variant->{server}{directory};
	my $first = $options{warm_up} + 2;
	my $last = $first + 2 + $options{transactions};

	# Part 3 holds nothing but a marker, and part 4 one marker and the
	# transactions.
	write_file("$directory/script.sql", <<~"SCRIPT");
		\\set turn :turn + 1
		\\if :turn = 1 or :turn = $first or :turn = $first + 1 or :turn = $last
		SELECT pg_backend_pid();
		\\else
		$options{script}
		\\endif
		SCRIPT
	$variant->pgbench(
		{}, "--file=$directory/script.sql",
		'--define=turn=0', "--protocol=$options{protocol}",
		"--transactions=$last");

	my ($counted) = glob qq{"$directory/count.*.4"}
	  or die "callgrind did not see pg_backend_pid in the server\n";
	my $total = _total($counted) - _total($counted =~ s/4\z/3/r);

	_keep_profile($counted, $options{profile});
	return $total / $options{transactions};
}

# Instructions from fork to exit for a backend that evaluates one expression.
sub per_connection
{
	my ($variant, $expression) = @_;
	my ($pid) =
	  $variant->psql("SELECT pg_backend_pid(), $expression") =~ /^(\d+)/;
	my $file = "$variant->{server}{directory}/count.$pid";

	return _total("$file.1") + _total($file);
}

1;
