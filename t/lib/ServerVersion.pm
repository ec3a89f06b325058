package ServerVersion;

# For tests of what only later servers can do

use strict;
use warnings;

use Exporter qw(import);
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;

our @EXPORT_OK = qw(server_has);

# Is the server of this major version or a later one?  If not, says where prove
# shows it that the feature's tests are skipped.
sub server_has
{
	my ($feature, $since) = @_;
	my ($version) = run_command([qw(pg_config --version)]);
	my ($major) = $version =~ /(\d+)/;

	diag("skipped: $feature needs PostgreSQL $since") if $major < $since;
	return $major >= $since;
}

1;
