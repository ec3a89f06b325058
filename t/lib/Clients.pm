package Clients;

# Running the programs of test/clients/, and others that take libpq's variables.

use strict;
use warnings;

use Exporter qw(import);
use IPC::Run;

our @EXPORT_OK = qw(run_in python ruby);

sub python
{
	return qw(/usr/bin/python3 -B);
}

sub ruby
{
	return qw(ruby -W0);
}

# Returns a command's output, and if it fails, its errors too.
sub run_in
{
	my ($node, $database, @command) = @_;
	my ($output, $errors);

	local @ENV{qw(PGHOST PGPORT PGDATABASE PGUSER)} =
	  ($node->host, $node->port, $database, $node->safe_psql('postgres', 'SELECT user'));
	return IPC::Run::run(\@command, \undef, \$output, \$errors) ? $output : "failed: $output$errors";
}

1;
