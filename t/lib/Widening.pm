package Widening;

# Testing widen by what an application sees before it and afterwards.  The
# session's current schema has a table t, whose key comes from the sequence s.

use strict;
use warnings;

use Exporter qw(import);
use HealthReport qw(new_schema);
use Test::More;

our @EXPORT_OK = qw($TABLE $NARROW $BROKEN $READS_ID plpgsql trigger narrow_functions fresh_schema
  answers widen keeps_answers refuses);

our $TABLE = q{CREATE SEQUENCE s AS int;
	CREATE TABLE t (id int PRIMARY KEY DEFAULT nextval('s'), n int DEFAULT 0);
	INSERT INTO t (n) VALUES (10), (20), (30), (45);};

# Like new_schema, but drops the last one, whose functions name a table t too.
sub fresh_schema
{
	my ($session, $sql) = @_;
	my $previous = $session->query('SELECT current_schema');

	$session->query("DROP SCHEMA $previous CASCADE") if $previous =~ /^s\d+$/;
	return new_schema($session, $sql);
}

# Takes what stands before LANGUAGE, and the body.
sub plpgsql
{
	my ($head, $body) = @_;

	return "CREATE OR REPLACE FUNCTION $head LANGUAGE plpgsql AS \$\$$body\$\$;";
}

# A trigger on t, whose function is fired()
sub trigger
{
	my ($body) = @_;

	return plpgsql('fired() RETURNS trigger', $body)
	  . 'CREATE OR REPLACE TRIGGER fired BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fired();';
}

sub narrow_functions
{
	my ($session) = @_;

	return $session->query(
		q{SELECT detail FROM seqlocal.health(current_schema::regnamespace)
		  WHERE problem = 'narrow_function'});
}

our $NARROW = 'CREATE FUNCTION f(int) RETURNS int RETURN 1;';

# Two functions that fail as soon as the key is a bigint, in lines 2 and 3
our $BROKEN = $NARROW . trigger("BEGIN\nPERFORM f(NEW.id);\nRETURN NEW; END")
  . plpgsql('ids() RETURNS TABLE (id int)', "\nBEGIN\nRETURN QUERY SELECT t.id FROM t; END");

our $READS_ID = trigger('BEGIN NEW.n := NEW.id % 2; RETURN NEW; END');

# What each statement returns, or its SQLSTATE.  Each is rolled back.
sub answers
{
	my ($session, @statements) = @_;
	my @answers;

	for my $statement (@statements)
	{
		my $result = $session->attempt("BEGIN; $statement; SET CONSTRAINTS ALL IMMEDIATE");

		$session->query('ROLLBACK');
		push @answers, $result->{state}
		  ? "error $result->{state}"
		  : join q{ }, map { join q{|}, @{$_} } @{ $result->{rows} };
	}
	return \@answers;
}

# Makes a dry run and then a real one, with any further arguments.  Returns the
# result of the latter, in which "error" is all of its error, and "foreseen" is
# all of the dry run's.
sub widen
{
	my ($session, @arguments) = @_;
	my ($dry, $real) = map {
		$session->attempt('SELECT seqlocal.widen(' . join(q{, }, q{'s'}, @arguments, "dry_run => $_") . ')')
	} qw(true false);

	($real->{foreseen}, $real->{error}) =
	  map { $_->{state} ? join "\n", @{$_}{qw(state message detail hint)} : q{} } $dry, $real;
	return $real;
}

# Tests that widen succeeds, and that the statements give the expected answers
# both before it and afterwards.  Takes pairs of a statement and its answer.
sub keeps_answers
{
	my ($session, $name, %expected) = @_;
	my @statements = sort keys %expected;
	my $before = answers($session, @statements);
	my $result = widen($session);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply(
		[
			@{$result}{qw(foreseen error)}, $session->query('SELECT pg_typeof(max(id)) FROM t'),
			$before, answers($session, @statements)
		],
		[ q{}, q{}, 'bigint', ([ @expected{@statements} ]) x 2 ], $name);
}

# Tests that the dry run and the real one fail alike, and returns the error.
sub refuses
{
	my ($session, $name, $error, @arguments) = @_;
	my $result = widen($session, @arguments);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	like($result->{error}, $error, "$name: refused");
	is($result->{foreseen}, $result->{error}, "$name: by the dry run too");
	return $result->{error};
}

1;
