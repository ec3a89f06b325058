package Numbered;

# The tables of docs/gapless.md, and what their numbers should look like.

use strict;
use warnings;

use Exporter qw(import);
use Manual qw(examples);

our @EXPORT_OK = qw(numbered_tables add_receipt add_invoice receipts invoices);

# SQL that creates "receipts", with one series, and "invoices", with scopes
sub numbered_tables
{
	return join q{}, examples('gapless.md', 'A default or an identity', 1),
	  (examples('gapless.md', 'A trigger of your own', 2))[0];
}

sub add_receipt
{
	return 'INSERT INTO receipts DEFAULT VALUES RETURNING number';
}

sub add_invoice
{
	my ($tenant) = @_;

	return "INSERT INTO invoices (tenant_id, year) VALUES ($tenant, 2026) RETURNING number";
}

# The stored numbers, as "1 2 3"
sub receipts
{
	my ($session) = @_;

	return $session->query(q{SELECT string_agg(number::text, ' ' ORDER BY number) FROM receipts});
}

# The stored numbers of each tenant, as "1 2 / 1"
sub invoices
{
	my ($session) = @_;

	return join ' / ', map { @{$_} } $session->rows(
		q{SELECT string_agg(number::text, ' ' ORDER BY number) FROM invoices
		  GROUP BY tenant_id ORDER BY tenant_id});
}

1;
