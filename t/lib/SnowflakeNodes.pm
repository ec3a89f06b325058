package SnowflakeNodes;

# Servers with node ids of their own, and what seqlocal.health says of them.

use strict;
use warnings;

use Exporter qw(import);
use SeqlocalTest qw(start_node);

our @EXPORT_OK = qw(start_numbered_node node_of problems apply_cures);

# Takes the options of start_node.
sub start_numbered_node
{
	my ($name, $number, %options) = @_;

	return start_node($name, %options,
		conf => "seqlocal.node_id = $number\n" . ($options{conf} // q{}));
}

sub node_of
{
	my ($id) = @_;

	return $id % 1024;
}

# The kinds of problem that a session's database has, as one string
sub problems
{
	my ($session, $schema) = @_;

	return $session->query(
		sprintf
		  q{SELECT string_agg(DISTINCT problem, ' ') FROM seqlocal.health('%s')},
		$schema // 'public');
}

sub apply_cures
{
	my ($session, $schema) = @_;

	return $session->script(
		map { @{$_} } $session->rows(
			sprintf q{SELECT cure FROM seqlocal.health('%s')},
			$schema // 'public'));
}

1;
