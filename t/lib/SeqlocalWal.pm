package SeqlocalWal;

# Control over what is in the WAL, what is flushed, and what a crash loses.

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use IPC::Run;
use SeqlocalDraws qw(draw warm);
use SeqlocalTest qw(method_settings start_node);

our @EXPORT_OK = qw(start_quiet_node freeze_wal_writer has_unflushed_wal
  flush_wal roll_back_a_record crash_by_killing crash_by_shutdown
  records_written_by);

# Starts a node on which nothing but the WAL writer flushes WAL unasked, and
# that can use every method.  Takes the options of start_node.
sub start_quiet_node
{
	my ($name, %options) = @_;
	my $conf = <<~'CONF';
		autovacuum = off
		bgwriter_lru_maxpages = 0
		checkpoint_timeout = 1d
		max_connections = 30
		max_prepared_transactions = 2
		restart_after_crash = on
		seqlocal.max_age = 1h
		shared_buffers = 32MB
		wal_writer_delay = 10s
		CONF

	return start_node($name, %options,
		conf => $conf . method_settings() . ($options{conf} // q{}));
}

# Suspends the WAL writer, and returns its pid for SIGCONT or crash_by_killing.
# A long wal_writer_delay is not enough, since a rollback may wake it.
sub freeze_wal_writer
{
	my ($node) = @_;
	my $idle_writer = q{SELECT pid FROM pg_stat_activity
		WHERE backend_type = 'walwriter' AND wait_event = 'WalWriterMain'};

	for (1 .. 100)
	{
		my $pid = $node->safe_psql('postgres', $idle_writer) or next;

		# Caught at work, it might hold a lock that everybody needs.
		kill 'STOP', $pid;
		return $pid if $node->safe_psql('postgres', $idle_writer);
		kill 'CONT', $pid;
	}
	croak 'the WAL writer is never idle';
}

sub has_unflushed_wal
{
	my ($node) = @_;

	return $node->safe_psql('postgres',
		'SELECT pg_current_wal_insert_lsn() > pg_current_wal_flush_lsn()') eq
	  't';
}

# Flushes locally, by committing a logical message.
sub flush_wal
{
	my ($node) = @_;

	$node->safe_psql(
		'postgres', q{
		SET synchronous_commit = local;
		SELECT pg_logical_emit_message(true, 'flush', '')});
	return;
}

# Has a transaction that rolls back write a record for a sequence.  The record
# covers the session's next 20 values.
sub roll_back_a_record
{
	my ($session, $sequence, $method) = @_;

	# After a setval nothing is logged ahead, so the first draw must log.
	$session->script('DISCARD SEQUENCES',
		"SELECT setval('$sequence', last_value) FROM $sequence", 'BEGIN');
	$method->{blocks} ? warm($session, $sequence) : draw($session, $sequence);
	$session->query('ROLLBACK');
	return;
}

# Kills one of the node's processes, and waits for the end of crash recovery.
sub crash_by_killing
{
	my ($node, $pid) = @_;
	my $offset = -s $node->logfile;

	kill 'KILL', $pid or croak "could not kill process $pid";
	$node->wait_for_log(qr/ready to accept connections/, $offset);
	return;
}

sub crash_by_shutdown
{
	my ($node) = @_;

	$node->stop('immediate');
	$node->start;
	return;
}

# Runs code, and counts the records that sequences can cause: a hash with the
# keys "sequence", "noop" and "commit".
sub records_written_by
{
	my ($node, $code) = @_;
	my $start = $node->lsn('insert');

	$code->();
	flush_wal($node);

	my @command = (
		'pg_waldump',
		'--path' => $node->data_dir . '/pg_wal',
		'--start' => $start,
		'--end' => $node->lsn('flush'));
	IPC::Run::run(\@command, '>', \my $dump) or croak 'pg_waldump failed';

	my @lines = split /\n/, $dump;
	return {
		sequence => scalar(grep { /^rmgr: Sequence/ } @lines),
		noop => scalar(grep { /desc: NOOP/ } @lines),

		# One is flush_wal's.
		commit => scalar(grep { /desc: COMMIT/ } @lines) - 1,
	};
}

1;
