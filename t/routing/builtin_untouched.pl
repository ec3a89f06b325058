# A statement that writes rows with only builtin sequences runs the server's own
# functions, so plans, audit logs and function statistics are those of a server
# without the library.  Yet a switch of method must reach plans that are cached.

use strict;
use warnings;

use Test::More;

use SeqlocalDraws qw(connect_to warm was_routed);
use SeqlocalTest qw(method_settings methods skip_for_lack_of start_node);
use StockServer qw(outcome start_stock_node);

my $node = start_node('main', conf => method_settings());
my $stock = start_stock_node('stock');
my $has_pgaudit = -e $node->config_data('--pkglibdir') . '/pgaudit.so';

my $SETUP = <<'SQL';
CREATE SEQUENCE s;
CREATE TABLE serials (id bigserial UNIQUE, n int);
CREATE TABLE identities (id bigint GENERATED ALWAYS AS IDENTITY, n int);
CREATE TABLE parted (id bigserial, n int) PARTITION BY LIST (n);
CREATE TABLE part PARTITION OF parted DEFAULT;
CREATE VIEW viewed AS SELECT * FROM serials;
CREATE TABLE triggered (id bigint, n int);
CREATE FUNCTION number() RETURNS trigger LANGUAGE plpgsql
  AS $$BEGIN NEW.id := nextval('s'); RETURN NEW; END$$;
CREATE TRIGGER number BEFORE INSERT ON triggered
  FOR EACH ROW EXECUTE FUNCTION number();
CREATE FUNCTION add_rows() RETURNS void LANGUAGE plpgsql AS $$BEGIN
  INSERT INTO serials DEFAULT VALUES; INSERT INTO identities DEFAULT VALUES; END$$;
SQL

my $PREPARE = <<'SQL';
PREPARE add_serial AS INSERT INTO serials DEFAULT VALUES;
PREPARE add_identity AS INSERT INTO identities DEFAULT VALUES;
PREPARE add_given (bigint) AS INSERT INTO serials VALUES ($1 + 1000000);
SQL

my @PLANNED = (
	(
		map {
			(
				"INSERT INTO $_ DEFAULT VALUES",
				"INSERT INTO $_ (n) VALUES (1), (2)",
				"INSERT INTO $_ (n) SELECT generate_series(1, 3) RETURNING lastval()",
				"UPDATE $_ SET id = DEFAULT WHERE n = 1",
				"WITH added AS (INSERT INTO $_ DEFAULT VALUES RETURNING id) TABLE added",
				"MERGE INTO $_ USING (VALUES (9)) v (m) ON n = m "
				  . 'WHEN NOT MATCHED THEN INSERT (n) VALUES (m)')
		} qw(serials identities parted)
	),
	'INSERT INTO viewed DEFAULT VALUES',
	'INSERT INTO triggered DEFAULT VALUES',
	q{INSERT INTO serials VALUES (1) ON CONFLICT (id) DO UPDATE SET n = nextval('s')},
	q{INSERT INTO serials (n) VALUES (setval('s', 50)) RETURNING currval('s')},
	q{DELETE FROM serials WHERE n = nextval('s')},
	'EXECUTE add_serial',
	'EXECUTE add_identity',
	q{EXECUTE add_given(nextval('s'))},
	'SELECT add_rows()');
my @COPIES = map { "COPY $_ (n) FROM STDIN" } qw(serials identities parted triggered);

for my $server ($node, $stock)
{
	my $libraries = join q{,}, $server == $node ? 'seqlocal' : (),
	  $has_pgaudit ? 'pgaudit' : ();

	$server->append_conf('postgresql.conf',
		"shared_preload_libraries = '$libraries'\ntrack_functions = all\nautovacuum = off");
	$server->restart;
	$server->safe_psql('postgres', 'CREATE EXTENSION pgaudit') if $has_pgaudit;
	$server->safe_psql('postgres', $SETUP);
}

my @sessions = map { connect_to($_) } $node, $stock;

$_->query($PREPARE) for @sessions;

# The library has work to do in this session, on other sequences.
for my $method (methods())
{
	$sessions[0]->query("CREATE SEQUENCE uses_$method USING $method");
	warm($sessions[0], "uses_$method", $method);
}

# The functions that a statement calls, and how often
sub calls_made_by
{
	my ($session, $sql) = @_;
	my $read = q{SELECT schemaname || '.' || funcname, sum(calls)
	             FROM pg_stat_xact_user_functions GROUP BY 1};

	# Counts from earlier transactions may be left, but none go within one.
	my %before = map { @{$_} } $session->rows("BEGIN; $read");

	$session->query($sql, copy => "1\n2\n");

	my %calls = map { $_->[0] => $_->[1] - ($before{ $_->[0] } // 0) }
	  $session->rows("$read; COMMIT");

	return join q{, }, map { "$_ $calls{$_}" } grep { $calls{$_} } sort keys %calls;
}

sub same_on_both
{
	my ($title, $observe) = @_;
	my ($got, $expected) = map { $observe->($_) } @sessions;

	return is($got, $expected, $title);
}

for my $sql (@PLANNED)
{
	same_on_both("the plan of $sql",
		sub { shift->query("EXPLAIN (VERBOSE, COSTS OFF) $sql") });
}
for my $sql (@PLANNED, @COPIES)
{
	same_on_both("the function statistics of $sql",
		sub { calls_made_by(shift, $sql) });
}

SKIP:
{
	skip_for_lack_of('pgaudit', @PLANNED + @COPIES + 1) if !$has_pgaudit;

	my $audit = q{SET pgaudit.log = 'function, write'; SET pgaudit.log_client = on;
	              SET pgaudit.log_level = notice};
	my $audited = sub {
		my ($session, $sql) = @_;
		outcome($session->attempt($sql, copy => "1\n2\n"));
	};

	$_->query($audit) for @sessions;
	for my $sql (@PLANNED, @COPIES)
	{
		same_on_both("the audit log of $sql", sub { $audited->(shift, $sql) });
	}
	like(
		$audited->($sessions[0], q{INSERT INTO serials (n) VALUES (nextval('uses_seqlocal'))}),
		qr/AUDIT.*FUNCTION,seqlocal_internal\.routed_/,
		'the audit log would show a routed call');
	$_->query('RESET pgaudit.log') for @sessions;
}

# Statements whose plans the session has cached by now
my @CACHED = (
	'EXECUTE add_serial', 'EXECUTE add_identity',
	'SELECT add_rows()', 'INSERT INTO triggered DEFAULT VALUES');
my @SEQUENCES = qw(s serials_id_seq identities_id_seq);

my %SWITCHES = (
	'ALTER SEQUENCE' => sub {
		my ($method) = @_;
		join q{;}, map { "ALTER SEQUENCE $_ SET ACCESS METHOD $method" } @SEQUENCES;
	},
	'SECURITY LABEL' => sub {
		my ($method) = @_;
		join q{;},
		  map { "SECURITY LABEL FOR seqlocal ON SEQUENCE $_ IS '$method'" } @SEQUENCES;
	},
	'the switch of a schema' => sub {
		my ($method) = @_;
		"SELECT seqlocal.set_schema_access_method('public', '$method')";
	});

# Returns those of the cached statements that call the extension, and the
# sequences from which a method drew.
sub who_serves
{
	my ($session) = @_;
	my @routed = grep { calls_made_by($session, $_) =~ /seqlocal_internal\./ } @CACHED;
	my @stamped = grep { was_routed($session, $_) } @SEQUENCES;

	return [ @routed, @stamped ];
}

my $other = connect_to($node);

for my $method (methods())
{
	for my $how (sort keys %SWITCHES)
	{
		for my $switcher ($sessions[0], $other)
		{
			my $title = "$method: $how, in "
			  . ($switcher == $other ? 'another session' : 'the same session');

			$switcher->query($SWITCHES{$how}->($method));
			is_deeply(who_serves($sessions[0]), [ @CACHED, @SEQUENCES ],
				"$title, reaches cached plans");
			$switcher->query($SWITCHES{$how}->('builtin'));
			if ($method->{promises_more} && $how =~ /schema/)
			{
				is_deeply(who_serves($sessions[0]), [ @CACHED, @SEQUENCES ],
					"$title, takes no sequence off the method");
				$switcher->query($SWITCHES{'ALTER SEQUENCE'}->('builtin'));
			}
			is_deeply(who_serves($sessions[0]), [],
				"$title, and so does the switch back");
		}
	}
}

done_testing();
