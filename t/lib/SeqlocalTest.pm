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

our @EXPORT_OK = qw(methods method_named method_settings skip_for_lack_of
  start_node);

# As a string, a method is its name.
use overload q{""} => sub { shift->{name} }, fallback => 1;

# The extension's methods.  Suites take them from here, and choose what to expect
# by these traits, never by the name:
#   blocks       a backend reserves values ahead, and may be left with a tail
#   exact        last_value is the last value that anybody drew
#   consecutive  takes every option, and gives a lone session builtin's values
#   bigint_only  refuses a narrower sequence or column
#   step         the increment of a sequence that was created without one
#   settings     what it needs in postgresql.conf
my @METHODS = map { lock_hashref(bless $_, __PACKAGE__) } (
	{
		name => 'seqlocal',
		blocks => 1,
		exact => 0,
		consecutive => 1,
		bigint_only => 0,
		step => 1,
		settings => {}
	},);

# The methods that have all the given traits
sub methods
{
	my (@traits) = @_;
	my @found = grep {
		my $method = $_;
		all { $method->{$_} } @traits
	} @METHODS;

	return @found ? @found : croak "no method is @traits";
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
