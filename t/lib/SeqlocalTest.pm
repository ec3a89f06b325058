package SeqlocalTest;

# What the TAP tests share.

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use Hash::Util qw(lock_hashref);
use List::Util qw(all);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(methods variants builtin_method method_named method_settings
  set_role_method skip_for_lack_of start_node);

# As a string, a method is its name.
use overload q{""} => sub { shift->{name} }, fallback => 1;

my $NODE_ID = 5;

# Snowflake's lowest id of a day in the year 2057
my $FUTURE_ID = 1 << 62;

# The extension's methods.  Suites take them from here, and choose what to expect
# by these traits, never by the name:
#   blocks         a backend reserves values ahead, and may be left with a tail
#   exact          last_value is the last value that anybody drew, or with a
#                  transactional method, committed
#   counting       counts from its start by any increment, and follows no clock
#   consecutive    also takes every option, and gives a lone session builtin's
#                  values whatever it does, rollbacks included
#   transactional  a rollback undoes draws, and a writer holds the series until
#                  it commits.  A transaction fails if the server's own nextval
#                  moves the sequence under it.
#   counter_table  each sequence has a table, <sequence>_sl_counters
#   checks_rows    goes on above the rows of its integer columns, wants an index
#                  on them, and commits only values that they hold.  A default
#                  needs the library preloaded.
#   bigint_only    refuses a narrower sequence or column
#   logged_only    refuses an unlogged sequence
#   new_storage    a switch to it gives the sequence new storage
#   promises_more  the switch of a schema or database leaves its sequences alone
#   step           the increment of a sequence that was created without one
#   start          a START from which the values go step by step.  For a method
#                  that follows the clock it lies in the future, as otherwise the
#                  passing of time would hide a position that was lost.
#   settings       what it needs in postgresql.conf
my @METHODS = map { _complete($_) } (
	{
		name => 'ordered',
		blocks => 0,
		exact => 1,
		counting => 1,
		consecutive => 1,
		transactional => 0,
		counter_table => 0,
		checks_rows => 0,
		bigint_only => 0,
		logged_only => 0,
		new_storage => 0,
		promises_more => 0,
		step => 1,
		start => 1,
		settings => {}
	},
	{
		name => 'seqlocal',
		blocks => 1,
		exact => 0,
		counting => 1,
		consecutive => 1,
		transactional => 0,
		counter_table => 0,
		checks_rows => 0,
		bigint_only => 0,
		logged_only => 0,
		new_storage => 0,
		promises_more => 0,
		step => 1,
		start => 1,
		settings => {}
	},
	{
		name => 'snowflake',
		blocks => 0,
		exact => 1,
		counting => 0,
		consecutive => 0,
		transactional => 0,
		counter_table => 0,
		checks_rows => 0,
		bigint_only => 1,
		logged_only => 0,
		new_storage => 1,
		promises_more => 1,
		step => 1024,
		start => $FUTURE_ID + $NODE_ID,
		settings => { 'seqlocal.node_id' => $NODE_ID }
	},
	{
		name => 'gapless',
		blocks => 0,
		exact => 1,
		counting => 1,
		consecutive => 0,
		transactional => 1,
		counter_table => 1,
		checks_rows => 1,
		bigint_only => 0,
		logged_only => 1,
		new_storage => 1,
		promises_more => 1,
		step => 1,
		start => 1,
		settings => {}
	});

# Adds what follows from the traits:
#   title            for the names of tests
#   schema           where tests keep its objects apart from other methods'
#   integer, serial  the narrowest of the usual types that it takes
#   unchecked        a type for a column that need not get every value
#   concurrent       several open transactions can draw from one sequence
#   logs_ahead       one WAL record covers the values of later transactions
#   statement_order  values lie beyond all that were drawn before the statement
#   parameters       what a session sets to give new sequences this method
sub _complete
{
	my ($traits) = @_;
	my $wide = $traits->{bigint_only};
	my %method = (
		title => $traits->{name},
		schema => "with_$traits->{name}",
		integer => $wide ? 'bigint' : 'integer',
		serial => $wide ? 'bigserial' : 'serial',
		unchecked => $traits->{checks_rows} ? 'numeric' : 'bigint',
		concurrent => !$traits->{transactional},
		logs_ahead => !$traits->{transactional},
		statement_order => 1,
		parameters => { 'seqlocal.default_access_method' => $traits->{name} },
		%{$traits});

	return lock_hashref(bless \%method, __PACKAGE__);
}

sub _having
{
	my ($traits, @candidates) = @_;
	my @found = grep {
		my $method = $_;
		all { $method->{$_} } @{$traits}
	} @candidates;

	croak "no method is @{$traits}" unless @found;
	return @found;
}

# The methods that have all the given traits
sub methods
{
	my (@traits) = @_;

	return _having(\@traits, @METHODS);
}

# Like methods, but one that holds blocks comes again with statement order off.
sub variants
{
	my (@traits) = @_;
	my @unordered = map {
		_complete(
			{
				%{$_},
				title => "$_ unordered",
				schema => "$_->{schema}_unordered",
				statement_order => 0,
				parameters =>
				  { %{ $_->{parameters} }, 'seqlocal.statement_order' => 'off' }
			})
	} methods('blocks');

	return _having(\@traits, @METHODS, @unordered);
}

# The server's own code, described like a method.  No session can tell it from
# the exact one that gives its values.
sub builtin_method
{
	my ($twin) = methods(qw(exact consecutive));
	my @traits = qw(blocks exact counting consecutive transactional counter_table
	  checks_rows bigint_only logged_only new_storage promises_more step start settings);

	return _complete({ name => 'builtin', %{$twin}{@traits} });
}

# A method's nth value, counting from its start
sub value
{
	my ($method, $n) = @_;

	return $method->{start} + ($n - 1) * $method->{step};
}

# Tests the first value after a crash, failover or restore.  It lies beyond the
# last that was committed, and a transactional method may skip none.
sub resumes_ok
{
	my ($method, $next, $committed, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return $method->{transactional}
	  ? is($next, $committed + $method->{step}, $name)
	  : cmp_ok($next, '>', $committed, $name);
}

sub method_named
{
	my ($name) = @_;
	my ($method) = grep { $_ eq $name } @METHODS;

	return $method // croak "no method is named $name";
}

# The lines of postgresql.conf that let a node use every method
sub method_settings
{
	my %settings = map { %{ $_->{settings} } } @METHODS;

	return join q{}, map { "$_ = $settings{$_}\n" } sort keys %settings;
}

# Gives a role's future sessions a method's parameters, for programs that make
# their own connections.
sub set_role_method
{
	my ($node, $role, $method) = @_;
	my $parameters = $method->{parameters};

	$node->safe_psql(
		'postgres', join q{;},
		"ALTER ROLE $role RESET ALL",
		map { "ALTER ROLE $role SET $_ = $parameters->{$_}" } keys %{$parameters});
	return;
}

# Starts a node that preloads the library and has the extension in database
# "postgres".  Options:
#   preload  the value of shared_preload_libraries
#   conf     more lines for postgresql.conf
#   init     a hash of arguments for PostgreSQL::Test::Cluster::init
sub start_node
{
	my ($name, %options) = @_;
	my $preload = $options{preload} // 'seqlocal';
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(%{ $options{init} // {} });
	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = '$preload'\n" . ($options{conf} // q{}));
	$node->start;
	$node->safe_psql('postgres',
		'SET client_min_messages = error; CREATE EXTENSION seqlocal');
	return $node;
}

# Leaves the enclosing SKIP block, and says so where prove shows it.  Debian's
# server can have every feature, so there the lack is a failure.
sub skip_for_lack_of
{
	my ($feature, $tests) = @_;
	my ($version) = run_command([qw(pg_config --version)]);
	my $reason = "this build of the server has no $feature";

	fail($reason) if $version =~ /Debian|Ubuntu/;
	diag("skipped $tests tests: $reason");
	skip($reason, $tests);
	return;
}

1;
