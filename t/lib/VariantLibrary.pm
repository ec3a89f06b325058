package VariantLibrary;

# Copies of the library that a test has altered.  They are built aside, as other
# tests may be using the installed one.

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(build_variant restart_with_library);

# Returns the new library's path.  Options:
#   add   a C file to link in
#   wrap  functions whose calls go to that file's __wrap_ functions
#   edit  a hash of source file => a function that changes its text in $_
sub build_variant
{
	my (%options) = @_;
	my $build = PostgreSQL::Test::Utils::tempdir();
	my @flags = map { "-Wl,--wrap=$_" } @{ $options{wrap} // [] };

	system_or_bail(qw(cp -a Makefile seqlocal.control src), $build);
	system_or_bail('cp', $options{add}, "$build/src") if $options{add};
	for my $file (keys %{ $options{edit} // {} })
	{
		local $_ = slurp_file($file);

		$options{edit}{$file}->() or croak "$file is not as the test expects";
		unlink "$build/$file";
		append_to_file("$build/$file", $_);
	}
	system_or_bail(qw(make -s -C), $build, "PG_LDFLAGS=@flags");
	return "$build/seqlocal";
}

# The node must have the extension in database "postgres".
sub restart_with_library
{
	my ($node, $library) = @_;

	$node->safe_psql(
		'postgres', qq{
		UPDATE pg_proc SET probin = '$library' WHERE probin LIKE '%/seqlocal'});
	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$library'");
	$node->restart;
	return;
}

1;
