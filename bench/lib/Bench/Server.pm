package Bench::Server;

# A database to measure in.  Bench::Cluster provides one, and can make more.

use strict;
use warnings;

use Bench::Session;

# Makes a new database on a running server, and changes nothing outside it.
sub scratch
{
	my ($class, $conninfo) = @_;
	my $name = sprintf 'seqlocal_bench_%08x', rand 2**32;
	my $self = bless { conninfo => $conninfo, home => $conninfo, name => $name }, $class;

	Bench::Session->new($conninfo)->query("CREATE DATABASE $name TEMPLATE template0");
	$self->{conninfo} = $self->conninfo_with(dbname => $name);
	return $self;
}

sub remove
{
	my ($self) = @_;

	delete $self->{control};
	Bench::Session->new($self->{home})->query("DROP DATABASE $self->{name} WITH (FORCE)");
	return;
}

# In both of libpq's forms, the last mention of a parameter counts.
sub conninfo_with
{
	my ($self, $name, $value) = @_;
	my $conninfo = $self->{conninfo};

	return "$conninfo $name='$value'" if $conninfo !~ m{^postgres(?:ql)?://};
	return $conninfo . ($conninfo =~ /[?]/ ? q{&} : q{?}) . "$name=" . $value =~
	  s/(\W)/sprintf '%%%02X', ord $1/ger;
}

# Runs set-up and inspection in a connection that is never measured.
sub query
{
	my ($self, @statements) = @_;

	$self->{control} //= Bench::Session->new($self->{conninfo});
	return $self->{control}->query(@statements);
}

sub install_extension
{
	my ($self) = @_;

	$self->query('CREATE EXTENSION seqlocal');
	$self->query(
		split /\n/, $self->query(
			q{SELECT format('ALTER DATABASE %I SET seqlocal.node_id = 1', current_database())
			  WHERE current_setting('seqlocal.node_id') = ''}));
	delete $self->{control};
	$self->query(q{SELECT available FROM seqlocal.status() WHERE feature = 'preloaded'})
	  or die "the server must preload seqlocal\n";
	return $self;
}

1;
