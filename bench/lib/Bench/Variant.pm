package Bench::Variant;

# One of the kinds of sequence that are compared.  Each has a schema to itself,
# so that all can run the same SQL on objects of the same names.

use strict;
use warnings;

use File::Basename qw(dirname);
use List::Util     qw(first);

use Bench::System qw(capture capture_during);

our @METHODS = qw(ordered seqlocal snowflake);
our @NAMES = (qw(stock control builtin cache1000), @METHODS, 'floor');
our %LABELS = (
	stock => 'CACHE 1',
	builtin => 'CACHE 1, loaded',
	cache1000 => 'CACHE 1000');

# Creates, under the given name, a function that does the least possible.
sub floor_function
{
	my ($name) = @_;

	return qq{CREATE FUNCTION $name(regclass) RETURNS bigint
			  AS 'seqlocal_floor', 'seqlocal_floor' LANGUAGE C VOLATILE STRICT};
}

# The option that makes pgbench run one of bench/scripts.
sub script
{
	my ($name) = @_;

	return '--file=' . dirname(__FILE__) . "/../../scripts/$name.sql";
}

sub new
{
	my ($class, $name, $server) = @_;

	return bless { name => $name, server => $server }, $class;
}

# Naming pg_catalog second lets the floor's function hide the real nextval.
sub _search_path
{
	my ($self) = @_;

	return qq{"of_$self->{name}",pg_catalog,public};
}

# Replaces the schema's contents with what $ddl creates, and makes its
# sequences this variant's kind.
sub prepare
{
	my ($self, $ddl) = @_;
	my ($name, $server) = @{$self}{qw(name server)};
	my $schema = qq{"of_$name"};
	my $method = (first { $_ eq $name } @METHODS) // 'builtin';

	$server->query("DROP SCHEMA IF EXISTS $schema CASCADE;"
		  . "CREATE SCHEMA $schema; SET search_path = "
		  . $self->_search_path);
	$server->query(floor_function('nextval')) if $name eq 'floor';
	$server->query($ddl);
	$server->query(
		"SELECT seqlocal.set_schema_access_method('$schema', '$method')")
	  if $server->{has_extension};
	$server->query(
		qq{SELECT format('ALTER SEQUENCE %s CACHE 1000', oid::regclass)
		   FROM pg_class
		   WHERE relkind = 'S' AND relnamespace = '$schema'::regnamespace
		   \\gexec}) if $name eq 'cache1000';
	return;
}

# Runs unmeasured SQL in the schema.
sub query
{
	my ($self, $sql) = @_;

	return $self->{server}
	  ->query('SET search_path = ' . $self->_search_path . "; $sql");
}

# Calls $code with the environment that leads a client to the schema.
sub _as_client
{
	my ($self, $settings, $code) = @_;
	my %settings = (%{$settings}, search_path => $self->_search_path);

	local $ENV{PGOPTIONS} = join q{ }, $ENV{PGOPTIONS} // (),
	  map { "-c $_=$settings{$_}" } sort keys %settings;
	return $code->();
}

sub session
{
	my ($self) = @_;

	return $self->_as_client({}, sub { $self->{server}->session });
}

# Runs one statement in a connection of its own.
sub psql
{
	my ($self, $sql) = @_;
	my @command = (
		qw(psql --no-psqlrc --no-align --tuples-only),
		"--command=$sql", $self->{server}{conninfo});

	return $self->_as_client({}, sub { capture(@command) });
}

# Returns transactions a second.  $extras is a hash that may hold:
#   settings   a hash of server settings
#   meanwhile  a function to call again and again while pgbench runs
sub pgbench
{
	my ($self, $extras, @options) = @_;
	my @command = (
		qw(pgbench --no-vacuum --random-seed=1),
		@options, $self->{server}{conninfo});
	my $output = $self->_as_client($extras->{settings} // {},
		sub { capture_during($extras->{meanwhile}, @command) });

	my ($rate) = $output =~ /^tps = ([\d.]+)/m
	  or die "pgbench reported no rate:\n$output";
	return $rate;
}

# How many values of the sequence "s" are used up, beyond those drawn.
# Returns nothing for snowflake, whose values follow the clock.
sub skipped
{
	my ($self, $drawn) = @_;

	return if $self->{name} eq 'snowflake';
	$self->{server}->wait_for_exits;
	return $self->query("SELECT last_value - $drawn FROM s");
}

1;
