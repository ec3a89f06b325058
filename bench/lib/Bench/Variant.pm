package Bench::Variant;

# One of the kinds of sequence that are compared.  Each has a schema to itself,
# so that all can run the same SQL on objects of the same names.

use strict;
use warnings;

use Path::Tiny qw(tempfile);

use Bench::System qw(capture);

our @METHODS = qw(ordered seqlocal snowflake);
our %LABELS = (
	stock => 'CACHE 1',
	builtin => 'CACHE 1, loaded',
	absent => 'no extension',
	cache1000 => 'CACHE 1000',
	floor => 'atomic counter');

our $TIGHT = q{SELECT count(nextval('s')) FROM (SELECT generate_series(1, %d)) g;};

# Naming pg_catalog second lets the floor's function hide the real nextval.
sub new
{
	my ($class, $name, $server) = @_;

	return bless {
		name => $name,
		server => $server,
		path => "of_$name,pg_catalog,public"
	}, $class;
}

# Replaces the schema's contents with what $ddl creates, and makes its
# sequences this variant's kind.  $ddl is a statement or an array of them.
sub prepare
{
	my ($self, $ddl) = @_;
	my $name = $self->{name};
	my ($method) = grep { $name eq $_ } @METHODS, 'gapless';

	$self->query("DROP SCHEMA IF EXISTS of_$name CASCADE", "CREATE SCHEMA of_$name");
	$self->query(
		q{CREATE FUNCTION nextval(regclass) RETURNS bigint
		  AS 'seqlocal_floor', 'seqlocal_floor' LANGUAGE C STRICT}) if $name eq 'floor';
	$self->query(ref $ddl ? @{$ddl} : $ddl);
	$self->query("SELECT seqlocal.set_schema_access_method('of_$name', '$method')")
	  if $method;
	$self->query(
		split /\n/, $self->query(
			qq{SELECT format('ALTER SEQUENCE %s CACHE 1000', oid::regclass) FROM pg_class
			   WHERE relkind = 'S' AND relnamespace = 'of_$name'::regnamespace}))
	  if $name eq 'cache1000';
	return $self;
}

# Runs unmeasured SQL in the schema.
sub query
{
	my ($self, @statements) = @_;

	return $self->{server}->query("SET search_path = $self->{path}", @statements);
}

# Leads a client to the schema, with any settings given as "name=value".
sub conninfo
{
	my ($self, @settings) = @_;

	return $self->{server}->conninfo_with(
		options => join q{ },
		map { "--$_" } "search_path=$self->{path}", @{ $self->{settings} // [] }, @settings);
}

sub session
{
	my ($self, @settings) = @_;

	return Bench::Session->new($self->conninfo(@settings));
}

# Returns transactions a second.  Options that begin with "--" are pgbench's,
# and the others are settings.
sub pgbench
{
	my ($self, $script, @options) = @_;
	my $file = tempfile();

	$file->spew($script);
	my $output = capture(qw(pgbench --no-vacuum --random-seed=1),
		"--file=$file", grep({ /^--/ } @options),
		$self->conninfo(grep { !/^--/ } @options));

	return ($output =~ /^tps = ([\d.]+)/m)[0] // die "pgbench reported no rate:\n$output";
}

1;
