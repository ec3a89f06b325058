package TrickySql;

# Writes SQL that looks like CREATE SEQUENCE ... USING, and SQL that is.

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(lookalike create_using);

# Templates have exactly one space between tokens, which is later replaced by
# some other separator.  Within a token, "~" stands for a space.
my $BAIT = 'CREATE~SEQUENCE~s~USING~seqlocal';

my @SEPARATORS = (
	(q{ }) x 12, "\n", "\t", "\r\n", "\f", '/**/',
	"/*;~$BAIT~*/", "/*~/*~USING~*/~'~*/", "--~;$BAIT~'\n", "/*\xc3\xa9*/");

my %GRAMMAR = (
	text => [
		('<statement>') x 3, '<statement> ; <statement>',
		'<sequence> ; <statement>', '; <statement> ; ; <text>'
	],
	statement => [
		qw(<sequence> <sequence> <schema> <schema> <schema> <query> <element>),
		'DELETE FROM <decoy> USING <name>',
		'MERGE INTO <decoy> USING <name> ON true WHEN MATCHED THEN DELETE',
		'ALTER TABLE <name> ALTER <name> TYPE <type> USING <value>',
		'ALTER SEQUENCE <name> <options>',
		'CREATE POLICY sequence ON <name> USING ( <value> )',
		'CREATE RULE sequence AS ON INSERT TO t DO '
		  . '( <query> ; DELETE FROM <decoy> USING seqlocal )',
		'CREATE FUNCTION f ( ) RETURNS int BEGIN ATOMIC <statement> ; END',
		'CREATE DOMAIN sequence AS <type>',
		'CLUSTER sequence USING seqlocal',
		'EXPLAIN <query>', 'DO <string>'
	],
	sequence => ['CREATE <persistence> SEQUENCE <if> <qualified> <options>'],
	schema => ['CREATE SCHEMA <name> <elements>'],
	elements => [
		'<element>', '<sequence> <element>',
		'<sequence> <element>', '<element> <elements>'
	],
	element => [
		'<sequence>',
		'CREATE <persistence> VIEW <name> AS <query>',
		'CREATE VIEW <name> AS <query>',
		'CREATE <persistence> TABLE <name> ( <column> ) USING <name>',
		'CREATE INDEX <name> ON <qualified> USING <name> ( a )',
		'CREATE TRIGGER <name> AFTER INSERT ON t WHEN ( <value> ) '
		  . 'EXECUTE FUNCTION f ( )',
		'GRANT CREATE ON SEQUENCE <qualified> TO <name>',
		'GRANT CREATE ON sequence TO <name>'
	],
	column => [
		'sequence <type>',
		'a int GENERATED ALWAYS AS IDENTITY ( SEQUENCE NAME <qualified> )',
		'a int UNIQUE USING INDEX TABLESPACE seqlocal',
		'EXCLUDE USING gist ( a WITH = )'
	],
	persistence => [
		q{}, q{}, q{}, 'TEMP', 'TEMPORARY', 'UNLOGGED', 'LOCAL TEMP',
		'GLOBAL TEMPORARY'
	],
	if => [ q{}, q{}, 'IF NOT EXISTS' ],
	options => [ q{}, '<option>', '<option> <options>' ],
	option => [
		'AS <type>', 'AS <type>', 'OWNED BY <qualified>', 'CACHE 1',
		'START WITH - 1.5e3', 'NO CYCLE', 'RESTART',
		'SEQUENCE NAME <qualified>', 'OWNED BY t . create SEQUENCE NAME s . using'
	],
	type => [
		'bigint', '<qualified>', 'numeric ( <value> )',
		'numeric ( <value> ) [ 3 ]', 'seqlocal ( ( <join> ) )'
	],
	query => [
		'<join>', '<join>', 'SELECT <value> , <value> AS <label>',
		'SELECT <decoy> FROM t ORDER BY 1 USING >',
		'SELECT 1 AS create , 2 sequence , 3 AS using , 4 seqlocal',
		'SELECT 1 using', 'SELECT sequence using FROM t',
		'SELECT <decoy> FROM a JOIN b USING ( <name> )'
	],
	join => [
		'SELECT * FROM a JOIN <decoy> USING ( <name> )',
		'SELECT <value> FROM <decoy> JOIN <name> USING ( a ) AS seqlocal'
	],

	# A qualified name and its alias
	decoy => [
		't . create sequence', 't . create sequence', 't . create temp',
		'"create" sequence', '<qualified>'
	],
	value => [ qw(<string> <string> <qualified> 1 $1), '( <query> )' ],
	string => [
		"'$BAIT'", "';$BAIT'", "'it''s;$BAIT'", "E'\\';$BAIT'",
		"\$\$;$BAIT\$\$", "\$a\$\$\$;$BAIT\$a\$", "U&'\\0041;$BAIT'",
		"U&'!0041;$BAIT' UESCAPE '!'", "'a'\n';$BAIT'", "'\xe2\x82\xac'",
		"B'01'", "'\\\\;$BAIT'",

		# Where these end depends on standard_conforming_strings.
		"'\\' , ';$BAIT'", "'\\';$BAIT;--'\n"
	],
	qualified => [ '<name>', '<name> . <label>', '<name> . using' ],
	label => [qw(<name> create sequence using as)],
	name => [
		qw(s seqlocal builtin sequence sequence temp if "using" "create"),
		qw(using_ using$ _using U&"!0075sing"~UESCAPE~'!'), qq{";$BAIT"},
		"\xc3\xa9using", 'long' x 20, q{"} . 'USING' x 20 . q{"}
	],);

my @EXTRA_TOKENS = (
	qw(CREATE SEQUENCE USING AS . ; ( ) ' " $$ /* 1x E'\u12'),
	'USING seqlocal', 'USING seqlocal');

# Joins tokens with random separators, and varies the case of bare words.
sub _spell
{
	my ($dice, @tokens) = @_;
	my $text = q{};

	for my $token (grep { length } @tokens)
	{
		$token = $dice->pick($token, lc $token, ucfirst lc $token)
		  if $token =~ /^[A-Z]+\z/;
		$text .= $token . $dice->pick(@SEPARATORS);
	}
	return $text =~ tr/~/ /r;
}

# Returns text that the stock grammar often accepts, and otherwise nearly does.
sub lookalike
{
	my ($dice) = @_;
	my @tokens = grep { length } split / /, $dice->expand(\%GRAMMAR, '<text>');

	while ($dice->percent(25))
	{
		splice @tokens, $dice->between(0, $#tokens + 1), $dice->between(0, 1),
		  split / /, $dice->pick(q{}, @EXTRA_TOKENS);
	}
	return _spell($dice, @tokens);
}

# Returns a statement that creates a sequence with a USING clause, and what it
# should create: a hash of name, method, start and type.
sub create_using
{
	my ($dice) = @_;
	my ($written, $name) = @{
		$dice->pick(
			[qw(s s)], [qw(sequence sequence)], [qw("using" using)],
			[ qq{";$BAIT"}, ";$BAIT" =~ tr/~/ /r ],
			[ "\xc3\xa9", "\xc3\xa9" ], [qw(U&"\0075sing" using)],
			[qw(app.using using)], [qw(app.create create)], [qw(app.as as)])
	};
	my %expected = (
		name => $name,
		method => $dice->pick(qw(seqlocal seqlocal builtin)),
		start => $dice->between(1, 999),
		type => $dice->pick(qw(smallint integer bigint)));
	my $method = $expected{method};
	my @options = (
		"START $expected{start}",
		$expected{type} eq 'bigint' ? () : "AS $expected{type}",
		grep { $dice->percent(30) } 'NO CYCLE', 'CACHE 7', 'OWNED BY NONE');
	my $using = 'USING '
	  . $dice->pick($method, uc $method, qq{"$method"}, qq{U&"$method"});

	return _spell($dice, split / /,
		join q{ }, 'CREATE', $dice->pick(q{}, 'UNLOGGED'),
		'SEQUENCE', $dice->pick(q{}, 'IF NOT EXISTS'),
		$written, $dice->shuffle(@options, $using)),
	  \%expected;
}

1;
