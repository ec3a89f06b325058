# When the parser's call cannot or may not be redirected, only USING is lost.

use strict;
use warnings;

use PostgreSQL::Test::Utils;
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main');
my $shim = $node->config_data('--pkglibdir') . '/hardened.so';
my $serial = 0;

# Restarts the server on a system that refuses a kind of request; see
# test/modules/hardened.
sub restart_refusing
{
	my ($request) = @_;

	$node->stop;
	local $ENV{LD_PRELOAD} = $shim;
	local $ENV{HARDENED_REFUSE} = $request;
	$node->start;
	return;
}

# A backend's executable mappings, with how much of each is not a file's own
# contents.  The kernel's, such as [vdso], are left out.
sub executable_mappings
{
	my $smaps =
	  $node->safe_psql('postgres', q{SELECT pg_read_file('/proc/self/smaps')});
	my @mappings;

	while ($smaps =~
		/^\w+-\w+ (\S{4}) \S+ \S+ \d+ *([^\n]*).*?^Anonymous: +(\d+)/msg)
	{
		push @mappings, { mode => $1, file => $2, private_kb => $3 };
	}
	@mappings = grep { $_->{mode} =~ /x/ && $_->{file} !~ /^\[/ } @mappings;
	die "cannot read the mappings:\n$smaps" if !@mappings;
	return @mappings;
}

sub altered_code
{
	return [ grep { $_->{file} eq q{} || $_->{private_kb} }
		  executable_mappings() ];
}

sub using_status
{
	my $row = $node->safe_psql(
		'postgres', q{
		SELECT available, reason, cure FROM seqlocal.status()
		WHERE feature = 'using_syntax'});
	return split /\|/, $row, -1;
}

sub check_using_works
{
	my ($title) = @_;
	my $name = 's' . ++$serial;

	is((using_status())[0], 't', "$title: status() offers USING");
	is( $node->safe_psql(
			'postgres', qq{
			CREATE SEQUENCE $name USING seqlocal;
			SELECT access_method FROM seqlocal.sequences
			WHERE sequence = '$name'::regclass}),
		'seqlocal',
		"$title: USING works");
	isnt(scalar @{ altered_code() }, 0, "$title: the redirect can be seen");
	is_deeply([ grep { $_->{mode} =~ /w/ } executable_mappings() ],
		[], "$title: no mapping is writable and executable");
	return;
}

sub check_only_using_is_lost
{
	my ($title, $expected_reason) = @_;
	my $name = 's' . ++$serial;
	my ($available, $reason, $cure) = using_status();

	is($available, 'f', "$title: status() does not offer USING");
	like($reason, $expected_reason, "$title: status() says why");
	like($cure, qr/\w/, "$title: status() has a cure");
	is( $node->safe_psql(
			'postgres',
			'SELECT feature FROM seqlocal.status() WHERE NOT available'),
		'using_syntax',
		"$title: status() offers everything else");
	is_deeply(altered_code(), [], "$title: the server's code is untouched");

	my (undef, undef, $error) = $node->psql('postgres',
		"\\set VERBOSITY verbose\nCREATE SEQUENCE $name USING seqlocal");
	like(
		$error,
		qr/ERROR:  42601: .*^HINT:  [^\n]*SET ACCESS METHOD/ms,
		"$title: USING is a syntax error that names the alternative");

	(undef, undef, $error) =
	  $node->psql('postgres', 'SELECT 1 FROM pg_class USING seqlocal');
	like($error, qr/syntax error/, "$title: another statement's error stays");
	unlike($error, qr/HINT/, "$title: and gets no hint");

	is( $node->safe_psql(
			'postgres', qq{
			SET seqlocal.max_age = '1h';
			CREATE SEQUENCE $name;
			ALTER SEQUENCE $name SET ACCESS METHOD seqlocal;
			SELECT max(nextval('$name')) FROM generate_series(1, 10000);
			SELECT currval('$name'), last_value > 10000 FROM $name}),
		"10000\n10000|t",
		"$title: SET ACCESS METHOD works, and values come from blocks");
	is( $node->safe_psql(
			'postgres', qq{
			SET seqlocal.default_access_method = seqlocal;
			CREATE TABLE t_$name (id serial);
			SELECT access_method FROM seqlocal.sequences
			WHERE sequence = 't_${name}_id_seq'::regclass}),
		'seqlocal',
		"$title: default_access_method works");
	return;
}

check_using_works('by default');

$node->safe_psql(
	'postgres', q{
	CREATE FUNCTION parse_inline(text) RETURNS boolean
	AS 'parse_probe' LANGUAGE C STRICT});
is( $node->safe_psql(
		'postgres', q{SELECT parse_inline('CREATE SEQUENCE s USING seqlocal')}),
	't',
	'USING works in a caller that has its own copy of raw_parser');

restart_refusing('wx');
check_using_works('where writable code is refused');

for my $call (qw(mprotect mmap mremap))
{
	my $offset = -s $node->logfile;

	restart_refusing($call);
	like(
		slurp_file($node->logfile, $offset),
		qr/LOG: .*USING is not available: .*not permitted/,
		"$call refused: the log says why at start");
	check_only_using_is_lost("$call refused", qr/not permitted/);
}

$node->append_conf('postgresql.conf', 'seqlocal.using_syntax = off');
$node->restart;
check_only_using_is_lost('turned off', qr/seqlocal\.using_syntax/);

done_testing();
