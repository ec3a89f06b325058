# A draw may rely on an earlier WAL record only if recovery will see that record,
# or if the checkpoint that hides it also writes the draw to disk.  Here a
# checkpoint meets draws at every point where that could go wrong, and the server
# then crashes.  No committed value may come back.
#
# A later checkpoint would mend an earlier one's damage, so each round has one,
# and tries all its cases at once, each on a sequence and in a session of its own.

use strict;
use warnings;

use Carp qw(croak);
use PostgreSQL::Test::Utils;
use Test::More;

use SeqlocalDraws qw(connect_to draw);
use SeqlocalTest qw(methods);
use SeqlocalWal qw(crash_by_shutdown start_quiet_node);
use VariantLibrary qw(build_variant restart_with_library);

my $library = build_variant(
	add => 'test/modules/pause_points/pause_points.c',
	wrap => [qw(MarkBufferDirty GetRedoRecPtr)]);
my $node = start_quiet_node('main', conf => 'max_connections = 100');

restart_with_library($node, $library);
$node->safe_psql('postgres',
	join q{;},
	map { "CREATE FUNCTION $_ RETURNS void LANGUAGE C STRICT AS '$library'" }
	  'pause_at(text, text)', 'hold_page(regclass, text)',
	'write_page(regclass)', 'dirty_page(regclass)');

my ($admin, @cases);
my $serial = 0;

sub close_gate
{
	my ($gate) = @_;

	return append_to_file($node->data_dir . "/$gate", q{});
}

sub open_gate
{
	my ($gate) = @_;

	return unlink $node->data_dir . "/$gate";
}

sub wait_for
{
	my ($count, $condition) = @_;

	return $node->poll_query_until('postgres',
		"SELECT count(*) = $count FROM pg_stat_activity WHERE $condition")
	  || croak "there are never $count processes with $condition";
}

my $AT_GATE = q{wait_event_type = 'Extension'};
my $CHECKPOINT_HELD = q{backend_type = 'checkpointer' AND wait_event LIKE 'Buffer%'};

# Without a method, it is builtin.
sub new_sequence
{
	my ($method) = @_;
	my $name = 's' . ++$serial;

	$admin->query("CREATE SEQUENCE $name "
		  . ($method ? "START $method->{start} USING $method" : q{}));
	return $name;
}

sub new_case
{
	my ($method, $title) = @_;
	my $sequence = new_sequence($method);

	push @cases,
	  {
		method => $method,
		title => "$method: $title",
		sequence => $sequence,
		session => connect_to($node)
	  };
	return $cases[-1];
}

# Waits for a case's statement, whose last row has its last value.
sub finish
{
	my ($case) = @_;
	my $result = $case->{session}->result;

	croak "$case->{title}: $result->{message}" if $result->{state};
	$case->{committed} = $result->{rows}[-1][0];
	return;
}

sub crash_and_check
{
	crash_by_shutdown($node);
	$admin = connect_to($node);
	$_->{method}->resumes_ok(draw($admin, $_->{sequence}), $_->{committed}, $_->{title})
	  for splice @cases;
	return;
}

sub start_checkpoint
{
	my $checkpointer = connect_to($node);

	$checkpointer->start('CHECKPOINT');
	return $checkpointer;
}

# The draw has the buffer locked, and has a record to rely on.  If the buffer is
# clean, a checkpoint can begin and complete without waiting for it.  Only a
# method that logs ahead comes to these points.
sub checkpoint_within_draws
{
	my ($state, @points) = @_;

	close_gate('draw');
	for my $method (methods('logs_ahead'))
	{
		for my $point (@points)
		{
			my $case = new_case($method, "a checkpoint $point, on a $state buffer");
			my ($session, $sequence) = @{$case}{qw(session sequence)};

			draw($session, $sequence);
			$session->query("SELECT write_page('$sequence')") if $state eq 'clean';
			$session->query("SELECT pause_at('$point', 'draw')");
			$session->start("SELECT nextval('$sequence')");
		}
	}
	wait_for(scalar @cases, $AT_GATE);

	my $checkpointer = start_checkpoint();

	wait_for(1,
		"($CHECKPOINT_HELD) OR (state = 'idle' AND query = 'CHECKPOINT')");
	open_gate('draw');
	finish($_) for @cases;
	$checkpointer->result;
	return crash_and_check();
}

# A checkpoint's stages.  A statement may draw before it and in any of them.
my @STAGES = ('has begun', 'has passed the buffer', 'is complete');

# Draws in the stages that are listed, all in one statement.  Advisory lock n is
# free once the checkpoint is in stage n.
sub start_long_statement
{
	my ($case, $before, $in_each, @stages) = @_;
	my $plan = join q{,}, (-1) x $before, map { ($_, (-1) x $in_each) } @stages;

	$case->{session}->start(
		"SELECT CASE WHEN stage < 0 THEN nextval('$case->{sequence}')
		             ELSE length(pg_advisory_xact_lock_shared(stage)::text) END
		 FROM unnest('{$plan}'::int[]) stage");
	return;
}

# A checkpoint writes files in the order of their numbers.  Holding a page that
# is older than the sequences, and one that is newer, stops it on either side.
sub hold_checkpoint
{
	my ($gate, $sequence) = @_;
	my $holder = connect_to($node);

	close_gate($gate);
	$holder->start("SELECT hold_page('$sequence', '$gate')");
	return $holder;
}

sub sequence_is_dirty
{
	my ($sequence) = @_;

	return $admin->query(
		"SELECT isdirty FROM pg_buffercache
		 WHERE relfilenode = pg_relation_filenode('$sequence')");
}

# Crashes when the checkpoint is in stage $last.
sub checkpoint_within_statements
{
	my ($last) = @_;
	my $older = new_sequence();

	$admin->query("SELECT pg_advisory_lock($_)") for keys @STAGES;
	for my $method (methods())
	{
		for my $subset (1 .. 2**($last + 1) - 1)
		{
			my @stages = grep { $subset >> $_ & 1 } keys @STAGES;

			# Few enough for one record, and enough for blocks
			for my $counts ([ 2, 2 ], [ 3000, 200 ])
			{
				my $title =
				    "after $counts->[0] draws, a statement goes on when a checkpoint "
				  . join(', ', @STAGES[@stages])
				  . "; a crash when it $STAGES[$last]";

				start_long_statement(new_case($method, $title), @{$counts}, @stages);
			}
		}
	}

	# Its buffer shows whether the checkpoint has passed the cases' sequences.
	my $probe = new_sequence();
	my $newer = new_sequence();
	my @holders = (hold_checkpoint(0, $older), hold_checkpoint(1, $newer));

	wait_for(scalar @cases, q{wait_event = 'advisory'});
	wait_for(2, $AT_GATE);
	draw($admin, $probe);

	my $checkpointer = start_checkpoint();

	for my $stage (0 .. $last)
	{
		if ($stage > 0)
		{
			open_gate($stage - 1);
			$holders[ $stage - 1 ]->result;
			$node->poll_query_until('postgres',
				"SELECT NOT isdirty FROM pg_buffercache
				 WHERE relfilenode = pg_relation_filenode('$probe')")
			  or croak 'the checkpoint does not pass the sequences';
		}
		$stage < $#STAGES ? wait_for(1, $CHECKPOINT_HELD) : $checkpointer->result;
		is(sequence_is_dirty($probe), $stage == 0 ? 't' : 'f',
			"the checkpoint $STAGES[$stage]");

		$admin->query("SELECT pg_advisory_unlock($stage)");
		wait_for(0,
			"query LIKE 'SELECT CASE%' AND state = 'active' AND pid NOT IN "
			  . "(SELECT pid FROM pg_locks WHERE NOT granted AND objid > $stage)");
	}
	finish($_) for @cases;
	return crash_and_check();
}

# Whoever dirties a page without a look at the redo pointer leaves it dirty for
# a checkpoint that will never write it.
sub dirtied_by_another
{
	new_case($_, 'somebody dirtied the buffer after a checkpoint') for methods();
	draw(@{$_}{qw(session sequence)}) for @cases;
	$admin->query('CHECKPOINT');
	for my $case (@cases)
	{
		$admin->query("SELECT dirty_page('$case->{sequence}')");
		$case->{committed} = draw(@{$case}{qw(session sequence)});
	}
	return crash_and_check();
}

$admin = connect_to($node);
$admin->query('CREATE EXTENSION pg_buffercache');

my @POINTS = map { ("before $_", "after $_") } 'dirtying', 'reading the redo pointer';

checkpoint_within_draws($_, @POINTS) for qw(clean dirty);
checkpoint_within_statements($_) for keys @STAGES;
dirtied_by_another();

done_testing();
