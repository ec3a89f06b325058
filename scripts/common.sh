# shellcheck shell=bash disable=SC2034
# What the scripts that lint, package and fetch have in common.  Sourcing it
# makes the checkout the current directory.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# Where fetched servers and tools stay between runs.  Root's commands run as
# "nobody" in the sandbox, who cannot enter root's home.
if [[ -n ${SEQLOCAL_CACHE:-} ]]; then
	cache=$SEQLOCAL_CACHE
elif ((EUID == 0)); then
	cache=/var/cache/seqlocal
else
	cache=${XDG_CACHE_HOME:-$HOME/.cache}/seqlocal
fi

# PGXN wants three numbers.
version=$(sed -n "s/^default_version = '\(.*\)'$/\1/p" seqlocal.control)
[[ $version == *.*.* ]] || version+=.0

# The exit status for "could not be tried", which is neither pass nor failure
skipped=77

die() {
	echo "$0: $*" >&2
	exit 1
}

# Sets "scratch" to a directory that lasts until the script ends.
make_scratch() {
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
	chmod 755 "$scratch"
}

# Waits for any other run of this script to end, and keeps new ones waiting.
take_turn() {
	exec 9<"scripts/${0##*/}"
	flock 9
}

# Usage: default_major APT_CACHE_COMMAND...
#
# The version of the server that Debian installs by default
default_major() {
	{ "$@" depends postgresql 2>/dev/null || true; } |
		sed -n 's/^ *Depends: postgresql-\([0-9]*\)$/\1/p'
}
