package Bench::Scratch;

# A new database on a running server.  Nothing outside it is changed.

use strict;
use warnings;

use parent 'Bench::Server';

use Bench::Session;

# In both of libpq's forms, the last mention of a parameter counts.
sub _with_database
{
	my ($conninfo, $name) = @_;

	return $conninfo . ($conninfo =~ /[?]/ ? '&' : '?') . "dbname=$name"
	  if $conninfo =~ m{^postgres(?:ql)?://};
	return "$conninfo dbname=$name" if $conninfo =~ /=/;
	die "CONNINFO must be a URI or a list of keyword=value\n";
}

sub new
{
	my ($class, $conninfo) = @_;
	my $name = sprintf 'seqlocal_bench_%08x', rand 2**32;
	my $self = {
		name => $name,
		home => $conninfo,
		conninfo => _with_database($conninfo, $name)
	};

	Bench::Session->new($conninfo)
	  ->query(qq{CREATE DATABASE "$name" TEMPLATE template0});
	return bless $self, $class;
}

sub remove
{
	my ($self) = @_;

	delete $self->{control};
	Bench::Session->new($self->{home})
	  ->query(qq{DROP DATABASE "$self->{name}" WITH (FORCE)});
	return;
}

1;
