# Methods built outside the tree, against the installed header alone: the
# manual's example, and copies of the extension's own.

use strict;
use warnings;

use List::Util qw(uniq);
use Manual qw(examples);
use PostgreSQL::Test::Utils;
use SeqlocalDraws qw(connect_to draw draw_all has_library);
use SeqlocalWal qw(start_quiet_node freeze_wal_writer crash_by_killing);
use Test::More;

sub make
{
	my ($title, $directory, @arguments) = @_;

	command_ok([ 'make', '-C', $directory, 'with_llvm=no', @arguments ],
		"$title builds");
	return;
}

my %example;
(@example{qw(epoch.c epoch--1.0.sql epoch.control Makefile)}, my $first_use) =
  examples('access-methods.md', 'A complete method', 5);

# This installs into the sandbox's copy of the server.
BAIL_OUT('run this test in scripts/sandbox') unless $ENV{SANDBOX};
my $directory = PostgreSQL::Test::Utils::tempdir();
append_to_file("$directory/$_", $example{$_}) for keys %example;
make("the manual's method", $directory, 'install');

my $node = start_quiet_node(
	'main',
	preload => q{},
	conf => "session_preload_libraries = seqlocal\n");
my $session = connect_to($node);
my $NOW =
  q{(extract(epoch FROM clock_timestamp() - '2000-01-01 UTC') * 1000000)::bigint};
my @times = split /\n/, $session->script("SELECT $NOW", $first_use, "SELECT $NOW");
ok(@times == 3 && $times[0] <= $times[1] && $times[1] <= $times[2],
	'it gives the time')
  or diag("@times");

# Ahead of the clock, every session wants the same value.
my $FUTURE = 1 << 62;
my @sessions = (
	connect_to($node), connect_to($node),
	connect_to($node, session_preload_libraries => q{}));
is(has_library($sessions[-1]), 0, 'one session lacks the library');
for my $start (1, $FUTURE)
{
	$session->query("SELECT setval('s', $start), nextval('s')");
	$_->start(q{SELECT nextval('s') FROM generate_series(1, 20000)}) for @sessions;
	is(scalar uniq(map { $_->[0] } map { @{ $_->result->{rows} } } @sessions),
		60_000, "from $start, three sessions get different values");
}

my $next = $FUTURE + 60_002;
is( $session->query(q{SELECT * FROM seqlocal.reserve('s', 10)}),
	join(q{|}, $next, $next + 9),
	'it reserves');
is($session->query(q{CALL seqlocal.high_water_mark('s')}),
	$next + 9, 'and has a mark');

$session->query(
	"CREATE SEQUENCE short MINVALUE $FUTURE MAXVALUE ${\ ($FUTURE + 2)} USING epoch;
	 CREATE SEQUENCE passed MAXVALUE 10000000000 USING epoch");
is_deeply(
	[ draw_all($session, 'short', 3) ],
	[ map { $FUTURE + $_ } 0 .. 2 ],
	'it keeps to the minimum');
is($session->attempt("SELECT nextval('$_')")->{state},
	'2200H', "and to the maximum of $_")
  for qw(short passed);
is($session->attempt($_)->{state}, '22023', "it refuses: $_")
  for 'CREATE SEQUENCE q AS integer USING epoch', 'ALTER SEQUENCE s CYCLE',
  'ALTER SEQUENCE s INCREMENT -1', q{CREATE TABLE t (id int DEFAULT nextval('s'))};

# Only a transaction that rolls back writes the record, and nobody flushes it.
my $wal_writer = freeze_wal_writer($node);
$session->script('BEGIN', q{SELECT seqlocal.reserve('s', 5000000)}, 'ROLLBACK');
my $last = draw($session, 's', 10);
crash_by_killing($node, $wal_writer);
$session = connect_to($node);
cmp_ok(draw($session, 's'), '>', $last, 'its values survive a crash');

# Only the methods are copied, so no other header of the tree can be included.  The
# rest of gapless is what the library does for any method with counters.
my $copies = PostgreSQL::Test::Utils::tempdir();
system_or_bail(qw(cp --parents),
	glob('src/features/{ordered,blocks,snowflake}/*.[ch] src/features/gapless/method.c'), $copies);
append_to_file("$copies/module.c", <<'C');
#include "postgres.h"
#include "fmgr.h"

PG_MODULE_MAGIC;
C
append_to_file("$copies/Makefile", <<'MAKE');
MODULE_big = copies
OBJS = module.o $(patsubst %.c,%.o,$(wildcard src/features/*/*.c))
PG_CPPFLAGS = -Isrc -I$(includedir_server)/extension/seqlocal
PGXS := $(shell pg_config --pgxs)
include $(PGXS)
MAKE
make("a copy of the extension's methods", $copies);

# Without the seqlocal library, a symbol that only it has would stop the loading.
my $bare = connect_to($node, session_preload_libraries => q{});
is($bare->attempt("LOAD '$copies/copies'")->{message},
	undef, 'and links without the library');
is(has_library($bare), 0, 'which that session lacks');

done_testing();
