package SequenceProgram;

# Writes random programs that use sequences, one step at a time.
#
# A step is the name of a connection and a line of SQL, in which {a|b} reads "a"
# in a backend with the library and "b" in any other.  What follows " <<" is the
# data for a COPY, with commas for newlines.  \connect starts a new session.
#
# A program has the one connection A, or also B, C and D.  C lacks the library.
# D only switches methods, and has no counterpart on a stock server.
#
# A sequence's name tells its method.  "local" ones use the method under test.
# So do "capped" ones, whose CACHE the method does not pass on to the session,
# so that their reference has CACHE 1.  "plain" ones are builtin on both servers.
# "mixed" ones and those of columns change their method, and so keep CACHE 1.
#
# Two documented differences are avoided.  The server itself never draws from a
# capped sequence, as it would cache values of its own.  And where the method
# holds blocks, C code neither draws nor sets, as it would pass over the tail.

use strict;
use warnings;

use List::Util qw(pairkeys);

use Dice;
use SeqlocalTest qw(methods);
use UnplannedCalls qw(c_draw c_draws unplanned unplanned_places);

# What UnplannedCalls must be installed for
our @DRAWN_BY_C = qw(local_a plain_a mixed_a);

# Run before each program, by a superuser whose search_path is "app"
our $SETUP = <<'SQL';
DROP SCHEMA IF EXISTS app, attic CASCADE;
CREATE SCHEMA app;
CREATE SCHEMA attic;
GRANT ALL ON SCHEMA app, attic TO visitor;
CREATE TABLE notes (n bigint);
CREATE TABLE checked (s regclass CHECK (nextval(s) IS NOT NULL), n bigint);
GRANT ALL ON notes, checked TO visitor;
CREATE FUNCTION inlined(s regclass) RETURNS bigint
  LANGUAGE sql AS 'SELECT nextval(s)';
CREATE FUNCTION atomic(s regclass) RETURNS bigint
  BEGIN ATOMIC SELECT nextval(s); SELECT currval(s); END;
CREATE FUNCTION definer(s regclass) RETURNS bigint
  LANGUAGE sql SECURITY DEFINER AS 'SELECT nextval(s)';
CREATE FUNCTION caught(s regclass, n int) RETURNS bigint LANGUAGE plpgsql AS $$
  BEGIN
    FOR i IN 1..n LOOP PERFORM nextval(s); END LOOP;
    RAISE division_by_zero;
  EXCEPTION WHEN division_by_zero OR sequence_generator_limit_exceeded THEN
    RETURN lastval();
  END $$;
CREATE PROCEDURE echo(INOUT a bigint, INOUT b bigint, s regclass)
  LANGUAGE plpgsql AS 'BEGIN b := b # nextval(s); END';
SQL

my ($MIN, $MAX) = qw(-9223372036854775808 9223372036854775807);

# Within one step, $s, $t and $c stand for the same sequence, table and
# table's sequence throughout.  $u is $s unless that is capped, $x is $u if C code
# may draw from it, $y is likewise one of @DRAWN_BY_C, and $m is the method under
# test.
my %WORDS = (
	local => [qw(local_a local_a local_b)],
	capped => [qw(capped_a)],
	plain => [qw(plain_a)],
	mixed => [qw(mixed_a)],
	table => [qw(t_a t_b)],
	free => [qw(<local> <local> <local> <plain> <mixed>)],
	uncapped => [qw(<free> <free> <free> <table>_id_seq)],
	sequence => [ ('<uncapped>') x 5, '<capped>' ],
	ownable => [qw(<local> <local> <capped> <plain> <table>_id_seq)],
	type => [qw(smallint integer bigint bigint)],
	persistence => [ (q{}) x 4, 'UNLOGGED', 'UNLOGGED', 'TEMP' ],
	few => [ sub { shift->between(1, 12) } ],
	many => [ '<few>', 40, 300, sub { shift->between(10, 2500) } ],
	number => [
		qw(<few> <many> <many> -<many> 100000 <edge>),
		sub { shift->between(-40_000, 40_000) }
	],
	edge => [
		qw(32767 -32768 2147483647 -2147483648), $MIN, $MAX,
		'922337203685477<inside>', '-922337203685477<inside>',
		'214748<inside>'
	],
	inside => [qw(5806 5800 5000 3000 0000)],
	increment => [
		qw(1 1 -1 -1 2 -3 50 <few> -<few> <many> <number>),
		qw(1000000000000 -1000000000000000 4611686018427387904)
	],
	option => [
		'AS <type>', 'INCREMENT <increment>', 'INCREMENT <increment>',
		'MINVALUE <number>', 'MAXVALUE <number>', 'NO MINVALUE',
		'NO MAXVALUE', 'START <number>', 'CYCLE', 'NO CYCLE'
	],
	options => [
		q{}, q{}, '<option>', '<option> <option>',
		'AS <type> INCREMENT <increment> <cycle>',
		"MINVALUE $MIN MAXVALUE $MAX START <edge> INCREMENT <increment> <cycle>",
		"MINVALUE $MIN MAXVALUE $MAX START 0 INCREMENT <increment> <cycle>",
		'MINVALUE -<many> MAXVALUE 9000 INCREMENT <increment> <cycle>',
		'MAXVALUE 1<few> <cycle>'
	],
	cycle => [ q{}, 'CYCLE' ],
	cache => [qw(1 2 5 100 100000)],
	restart => [ 'RESTART', 'RESTART <number>' ],
	identity => ['GENERATED <when> AS IDENTITY'],
	when => [ 'ALWAYS', 'BY DEFAULT' ],
	id => [
		qw(smallserial serial bigserial), '<type> <identity>',
		'<type> <identity> (INCREMENT <increment> <cycle>)'
	],
	privilege => [qw(USAGE SELECT UPDATE ALL)],
	draw => [
		q{nextval('$s')}, q{nextval('$s')},
		q{nextval('<sequence>')}, q{inlined('$s')}
	],
	call => [ '<draw>', '<draw>', '<draw>', q{currval('$s')}, 'lastval()' ],
	unrouted => [
		q{nextval('$u')}, q{inlined('$u')}, q{currval('$s')}, 'lastval()'
	],
	beside => [ 0, q{nextval('$u')}, '<call>' ],
	alias => [
		q{kit.alias_nextval('$x')}, q{kit.alias_currval('$s')},
		'kit.alias_lastval()', 'kit.alias_lastval()'
	],
	either => [qw(<draw> <alias>)],
	before_prepare => [
		'SELECT <call>', 'SELECT <call>',
		q{SELECT setval('$s', <few>)}, 'TRUNCATE $t RESTART IDENTITY',
		'DISCARD SEQUENCES', 'ALTER SEQUENCE $s <restart>',
		'INSERT INTO $t DEFAULT VALUES', q{INSERT INTO checked VALUES ('$u')}
	],
	verdict => [qw(COMMIT COMMIT ROLLBACK)],
	lines => [ sub { join q{,}, 1 .. shift->pick(1, 3, 60, 1200) } ],);

my %CREATE = (
	local => 'CREATE <persistence> SEQUENCE IF NOT EXISTS $s <options> '
	  . '{USING $m|}',
	capped => 'CREATE <persistence> SEQUENCE IF NOT EXISTS $s <options> '
	  . '{CACHE <cache> USING $m|}',
	plain => 'CREATE <persistence> SEQUENCE IF NOT EXISTS $s <options> '
	  . 'CACHE <cache> {USING builtin|}',
	mixed => 'CREATE <persistence> SEQUENCE IF NOT EXISTS $s <options> '
	  . '{USING <method>|}',
	t => 'CREATE TABLE IF NOT EXISTS $t (id <id>, x int); '
	  . 'GRANT ALL ON $t TO visitor',);

my $DIGEST = q{count(*), min(v), max(v), md5(string_agg(v::text, ','))};

my @FUNCTIONS = qw(nextval currval lastval setval);
my $ALIAS = 'an internal alias';

# kind => [weight, alternatives]
my @STEPS = (
	nextval => [ 14, q{SELECT nextval('$s')} ],
	burst => [
		22,
		"SELECT $DIGEST FROM (SELECT nextval('\$s') v "
		  . 'FROM generate_series(1, <many>)) q'
	],
	currval => [ 7, q{SELECT currval('$s')} ],
	lastval => [ 7, 'SELECT lastval()' ],
	setval => [
		4,
		q{SELECT setval('$s', <number>)},
		q{SELECT setval('$s', <number>, false)},
		q{SELECT setval('$s', currval('$s'))},
		q{SELECT setval('$s', nextval('$s'), false), nextval('$s')}
	],
	mixture => [
		6,
		'SELECT <call>, <call>, <call> FROM generate_series(1, <few>)',
		'SELECT nextval(s::regclass), lastval() FROM generate_series(1, 9), '
		  . q{unnest(ARRAY['$s', '<sequence>']) s}
	],
	function => [
		4, q{SELECT atomic('$s')},
		q{SELECT definer('$s')}, q{SELECT caught('$s', <many>)}
	],
	call => [ 2, q{CALL echo(<call>, <call>, '$s')} ],
	prepare => [
		1,
		'PREPARE p (bigint, bigint) AS SELECT $1, $2, <call>',
		'DEALLOCATE ALL'
	],
	execute => [ 3, 'EXECUTE p(<call>, <call>)' ],
	cursor => [
		2,
		'BEGIN; DECLARE c CURSOR FOR SELECT <call> FROM generate_series(1, 99)',
		'FETCH <few> FROM c', 'FETCH <few> FROM c'
	],
	insert => [
		8,
		'INSERT INTO $t DEFAULT VALUES RETURNING id, lastval()',
		'INSERT INTO $t VALUES (DEFAULT), (DEFAULT) RETURNING id',
		'WITH q (v) AS (INSERT INTO $t (x) SELECT generate_series(1, <many>) '
		  . "RETURNING id) SELECT $DIGEST FROM q",
		'UPDATE $t SET id = DEFAULT WHERE x = 1 RETURNING id'
	],
	copy => [
		4,
		'COPY $t (x) FROM STDIN <<<lines>',
		'COPY $t (x) FROM STDIN <<<lines>',
		'COPY $t (x) FROM STDIN WHERE x > 2 <<<lines>',
		'COPY $t (x) FROM STDIN <<<lines>,oops'
	],
	contents => [ 2, 'SELECT count(*), sum(id), sum(id::numeric * x) FROM $t' ],
	check => [
		2,
		q{INSERT INTO checked VALUES ('$u'), ('<uncapped>')},
		q{INSERT INTO checked SELECT '$u', <draw> FROM generate_series(1, <many>)}
	],
	(
		map {
			my $place = $_;
			$place => [
				2,
				map { unplanned($place, $_, '$u', '<beside>') } @FUNCTIONS
			]
		} grep { $_ ne $ALIAS } unplanned_places()
	),
	$ALIAS => [
		6,
		'SELECT <alias>',
		'SELECT <either>, <either>, <either>, <call>, <alias> '
		  . 'FROM generate_series(1, <few>)',
		'SELECT max(v) FROM (SELECT <draw> v FROM generate_series(1, <many>)) q '
		  . 'UNION ALL SELECT <alias> UNION ALL SELECT <call>',
		q{SELECT <draw>, kit.alias_setval('$x', <few>), <call>, <draw>},
		q{DO 'DECLARE v bigint; BEGIN FOR i IN 1..<few> LOOP }
		  . q{v := nextval(''$s''); v := kit.alias_nextval(''$x''); }
		  . q{v := nextval(''$s''); RAISE NOTICE ''%'', kit.alias_lastval(); }
		  . q{END LOOP; END'}
	],
	(map { $_ => [ 2, c_draw($_, '$y', '<beside>') ] } c_draws()),

	# After 64 values, the library changes its way of setting lastval.
	chatter => [ 1, join '; ', (q{SELECT nextval('$s')}) x 70 ],
	two_phase => [
		4,
		q{BEGIN; <before_prepare>; PREPARE TRANSACTION 'p'},
		q{BEGIN; <before_prepare>; PREPARE TRANSACTION 'p'},
		q{PREPARE TRANSACTION 'p'}
	],
	temporary => [
		1,
		'CREATE TEMP SEQUENCE IF NOT EXISTS <local> {USING $m|}'
	],
	rewrite => [
		2,
		'INSERT INTO notes VALUES (1), (2); '
		  . 'ALTER TABLE notes ALTER n TYPE bigint USING <unrouted>; TABLE notes',
		'INSERT INTO notes VALUES (1), (2); '
		  . 'ALTER TABLE notes ADD added <id>; TABLE notes; '
		  . 'ALTER TABLE notes DROP added',
		'ALTER TABLE $t ALTER id TYPE <type>'
	],
	alter => [
		4,
		'ALTER SEQUENCE $s <option>',
		'ALTER SEQUENCE $s <option> <restart>',
		'ALTER SEQUENCE <capped> CACHE {<cache>|1}',
		'ALTER SEQUENCE <plain> CACHE <cache>',
		'ALTER SEQUENCE <ownable> OWNED BY $t.x',
		'ALTER SEQUENCE $s OWNED BY NONE',
		'ALTER SEQUENCE $s OWNER TO visitor',
		'ALTER SEQUENCE $s OWNER TO SESSION_USER'
	],
	restart => [ 2, 'ALTER SEQUENCE $s <restart>' ],
	rename => [
		1,
		'ALTER SEQUENCE local_a RENAME TO local_c; '
		  . 'ALTER SEQUENCE local_b RENAME TO local_a; '
		  . 'ALTER SEQUENCE local_c RENAME TO local_b',
		q{ALTER SEQUENCE $s SET SCHEMA attic; SELECT nextval('attic.$s'); }
		  . 'ALTER SEQUENCE attic.$s SET SCHEMA app'
	],
	persistence => [
		2,
		'ALTER SEQUENCE $s SET LOGGED',
		'ALTER SEQUENCE $s SET UNLOGGED',
		'ALTER TABLE $t SET LOGGED',
		'ALTER TABLE $t SET UNLOGGED'
	],

	# The stock server must take the same lock and make the same checks.  Nothing
	# ever owns a mixed sequence, so OWNED BY NONE does no more than that.
	method => [
		2,
		'ALTER SEQUENCE mixed_a {SET ACCESS METHOD <method>|OWNED BY NONE}',
		'ALTER SEQUENCE $c CACHE 1; '
		  . 'ALTER SEQUENCE $c {SET ACCESS METHOD <method>|CACHE 1}'
	],
	identity => [
		1,
		'ALTER TABLE $t ALTER id <restart>',
		'ALTER TABLE $t ALTER id SET INCREMENT <increment>',
		'ALTER TABLE $t ALTER id DROP IDENTITY, ALTER id ADD <identity>',
		'DROP TABLE t_b; CREATE TABLE t_b (LIKE t_a INCLUDING IDENTITY)'
	],
	truncate => [ 2, 'TRUNCATE $t RESTART IDENTITY', 'TRUNCATE $t' ],
	discard => [ 2, map { "DISCARD $_" } qw(SEQUENCES ALL PLANS TEMP) ],
	grant => [
		3,
		'GRANT <privilege> ON local_a, plain_a, mixed_a, $c TO visitor',
		'GRANT <privilege> ON SEQUENCE $s TO visitor',
		'REVOKE <privilege> ON SEQUENCE $s FROM visitor'
	],
	role => [ 2, 'SET ROLE visitor', 'SET LOCAL ROLE visitor', 'RESET ROLE' ],
	drop => [ 1, 'DROP SEQUENCE $s', 'DROP TABLE $t' ],
	begin => [ 5, ('BEGIN') x 7, 'BEGIN READ ONLY' ],
	commit => [ 2, 'COMMIT' ],
	rollback => [ 2, 'ROLLBACK' ],
	savepoint => [
		5, 'SAVEPOINT a', 'SAVEPOINT a', 'RELEASE a',
		'ROLLBACK TO a', 'ROLLBACK TO a'
	],
	locks => [
		2,
		'SELECT <call>; SELECT DISTINCT relname FROM pg_locks, pg_class '
		  . q{WHERE oid = relation AND relkind = 'S' AND pid = pg_backend_pid() }
		  . q{AND mode IN ('RowExclusiveLock', 'ShareRowExclusiveLock') ORDER BY 1}
	],
	setting => [
		1,
		'SET seqlocal.max_block = <cache>',
		'SET seqlocal.max_age = <few>',
		'RESET ALL',
		'SET plan_cache_mode = force_generic_plan'
	],
	connect => [ 1, '\connect' ],);

# For methods whose last_value is exact
my @EXACT_STEPS = (
	last_value => [
		12,
		'SELECT last_value, is_called FROM $s',
		q{SELECT pg_sequence_last_value('$s')},
		'SELECT sequencename, last_value FROM pg_sequences '
		  . q{WHERE schemaname = 'app' ORDER BY 1},
		q{SELECT <draw>, pg_sequence_last_value('$s') }
		  . 'FROM generate_series(1, <few>)'
	]);

# This reaches transactions that are open, and takes in what C has created.
my @SHARED_STEPS = (
	switch_schema => [
		3,
		q{SELECT seqlocal.set_schema_access_method('app', '<method>', ARRAY(}
		  . 'SELECT oid::regclass FROM pg_class '
		  . q{WHERE relname IN ('plain_a', 'capped_a')))}
	]);

my %STEPS = (@STEPS, @EXACT_STEPS, @SHARED_STEPS);

# Options:
#   method  the method under test
#   shared  if true, the program has every connection
sub new
{
	my ($class, $seed, %options) = @_;
	my $self = bless { %options, dice => Dice->new($seed), turn => 'A' }, $class;
	my @others = methods('consecutive', $self->{method}{exact} ? 'exact' : ());

	$self->{words} = {
		%WORDS,
		method => [ map { "$_" } ($self->{method}) x 2, @others, 'builtin' ]
	};
	$self->{transaction} = { map { $_ => 'I' } $self->connections };
	$self->_queue(A => map { $self->_create($_) }
		  qw(local_a local_b capped_a plain_a mixed_a t_a t_b));
	$self->_queue($_, $self->_fill($STEPS{prepare}[1])) for $self->connections;

	# Leaving out some kinds lets the others meet more often.
	$self->{weights} = [
		map { $_ => $STEPS{$_}[0] * $self->{dice}->pick(0, 1, 1, 1, 4) }
		  $self->kinds
	];
	return $self;
}

# Those that both servers have
sub connections
{
	my ($self) = @_;

	return $self->{shared} ? qw(A B C) : 'A';
}

sub kinds
{
	my ($self) = @_;

	return pairkeys @STEPS, $self->{method}{exact} ? @EXACT_STEPS : (),
	  $self->{shared} ? @SHARED_STEPS : ();
}

# Returns a kind and a step.
sub next_step
{
	my ($self) = @_;
	my ($kind, $connection, $sql) = $self->_choose;

	$sql =~ s/capped/local/g if $connection eq 'C';
	return $kind, [ $connection, $sql ];
}

# The stock server's result for each step steers the program out of states in
# which everything would fail.
sub observe
{
	my ($self, $step, $result) = @_;
	my ($connection) = @{$step};

	return if $connection eq 'D';
	$self->{transaction}{$connection} = $result->{transaction};
	return if !$self->{dice}->percent(70);

	if ($result->{state} eq '55P03')
	{
		$self->_queue($_, 'COMMIT') for $self->connections;
	}
	$self->_queue($connection, $self->_cure($result));
	return;
}

sub _queue
{
	my ($self, $connection, @lines) = @_;

	push @{ $self->{queue} }, map { [ $connection, $_ ] } @lines;
	return;
}

sub _choose
{
	my ($self) = @_;
	my $dice = $self->{dice};
	my ($failed) =
	  grep { $self->{transaction}{$_} eq 'E' } $self->connections;

	return recover => $failed, $dice->pick('ROLLBACK', 'ROLLBACK TO a')
	  if $failed;
	return recover => @{ shift @{ $self->{queue} } } if @{ $self->{queue} };

	$self->{turn} = $dice->pick($self->connections) if $dice->percent(50);

	my $turn = $self->{turn};
	my $kind = $dice->weighted(@{ $self->{weights} });
	my (undef, @alternatives) = @{ $STEPS{$kind} };

	return begin => $turn, 'BEGIN; SAVEPOINT a'
	  if $kind eq 'savepoint' && $self->{transaction}{$turn} eq 'I';
	return $kind => $kind eq 'switch_schema' ? 'D' : $turn,
	  $self->_fill($dice->pick(@alternatives));
}

sub _cure
{
	my ($self, $result) = @_;
	my $state = $result->{state};
	my ($name) = ($result->{message} // q{}) =~ /"((?:local|capped|plain|mixed|t)_\w+)"/;

	return $self->_fill(q{<verdict> PREPARED 'p'})
	  if $state =~ /55P03|42710/
	  || grep { $_ eq 'PREPARE TRANSACTION' } @{ $result->{tags} };
	return 'RESET ROLE' if $state eq '42501' && $self->{dice}->percent(40);
	return 'COMMIT'     if $state eq '25006';
	return $self->_fill($STEPS{prepare}[1]) if $state eq '26000';
	return $self->_fill($STEPS{cursor}[1]), 'FETCH c' if $state eq '34000';
	return                                  if !$name;
	return $self->_create($name)            if $state eq '42P01';
	return "ALTER SEQUENCE $name RESTART"   if $state eq '2200H';
	return;
}

sub _create
{
	my ($self, $name) = @_;
	my ($family) = $name =~ /^([a-z]+)/;

	return $self->_fill($CREATE{$family}, $name, substr $name, 0, 3);
}

sub _fill
{
	my ($self, $template, $sequence, $table) = @_;
	my $dice = $self->{dice};

	# Staying with a sequence makes steps act on a block that is in hand.
	$self->{sequence} = $dice->expand(\%WORDS, '<sequence>')
	  if !$self->{sequence} || $dice->percent(35);
	$table //= $dice->expand(\%WORDS, '<table>');

	my $uncapped = $self->{sequence} =~ s/capped/local/r;
	my $for_c = $self->{method}{blocks} ? 'plain_a' : $uncapped;
	my %names = (
		s => $sequence // $self->{sequence},
		u => $uncapped,
		x => $for_c,
		y => (grep { $_ eq $for_c } @DRAWN_BY_C)[0] // 'local_a',
		t => $table,
		c => "${table}_id_seq",
		m => $self->{method});

	return $dice->expand($self->{words}, $template) =~
	  s/\$([suxytcm])\b/$names{$1}/gr;
}

1;
