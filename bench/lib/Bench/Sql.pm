package Bench::Sql;

# Statements and tables that several groups of rows use.

use strict;
use warnings;

use File::Temp ();

use Bench::System qw(write_file);

our @FOUR = qw(s1 s2 s3 s4);
our $CREATE_FOUR = join q{;}, map { "CREATE SEQUENCE $_" } @FOUR;

my $CUSTOMERS = 1000;
my $COLUMNS = 'customer int NOT NULL, amount bigint, note text';

# The tables "t" that are loaded, by name.  Each is a hash of:
#   title
#   ddl
#   indexed  true if it has $COLUMNS beside its id, false if only an int
our %TABLES = (
	bare => {
		title => 'no index',
		ddl => q{CREATE SEQUENCE s;
				 CREATE UNLOGGED TABLE t (id bigint DEFAULT nextval('s'), x int)}
	},
	identity => {
		title => 'no index, identity',
		ddl => q{CREATE UNLOGGED TABLE t
					 (id bigint GENERATED ALWAYS AS IDENTITY, x int);
				 ALTER SEQUENCE t_id_seq SET LOGGED}
	},
	key => {
		title => 'primary key',
		indexed => 1,
		ddl => "CREATE TABLE t (id bigserial PRIMARY KEY, $COLUMNS)"
	},
	foreign => {
		title => 'primary key, foreign key, index',
		indexed => 1,
		ddl => qq{CREATE TABLE customers (id int PRIMARY KEY);
				  INSERT INTO customers SELECT generate_series(0, $CUSTOMERS);
				  ANALYZE customers;
				  CREATE TABLE t (id bigserial PRIMARY KEY, $COLUMNS,
					  FOREIGN KEY (customer) REFERENCES customers);
				  CREATE INDEX ON t (customer)}
	});

# The query with the least work around its calls.  Each of its rows calls every
# sequence given, by default "s".
sub tight
{
	my ($rows, @sequences) = @_;
	my $calls = join ', ',
	  map { "count(nextval('$_'))" } @sequences ? @sequences : 's';

	return "SELECT $calls FROM (SELECT generate_series(1, $rows)) g;";
}

sub _target
{
	my ($table) = @_;

	return $table->{indexed} ? 't (customer, amount, note)' : 't (x)';
}

sub insert_select
{
	my ($table, $rows) = @_;
	my $source = "SELECT generate_series(1, $rows)";

	$source = "SELECT i % $CUSTOMERS, i, 'a short note' FROM ($source) g (i)"
	  if $table->{indexed};
	return 'INSERT INTO ' . _target($table) . " $source;";
}

# Returns a COPY of the same rows, and its file, which lasts as long as the
# caller holds it.
sub copy
{
	my ($table, $rows) = @_;
	my $file = File::Temp->new;
	my $data =
	  $table->{indexed}
	  ? join q{}, map { $_ % $CUSTOMERS . "\t$_\ta short note\n" } 1 .. $rows
	  : "1\n" x $rows;

	write_file("$file", $data);
	return 'COPY ' . _target($table) . " FROM '$file'", $file;
}

# Runs $body for i from 1 to $count.  It commits after every $batch, which
# bounds the locks that it holds.
sub loop
{
	my ($count, $batch, $body) = @_;

	return "DO \$\$ BEGIN FOR i IN 1 .. $count LOOP $body;"
	  . "IF i % $batch = 0 THEN COMMIT; END IF; END LOOP; END \$\$";
}

# These two create and use the sequences s1, s2 and so on.
sub create_many
{
	my ($count) = @_;

	return loop($count, 100,
		q{EXECUTE format('CREATE SEQUENCE %I', 's' || i)});
}

sub touch_many
{
	my ($count) = @_;

	return loop($count, 100, q{PERFORM nextval('s' || i)});
}

1;
