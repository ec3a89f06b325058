# shellcheck shell=bash disable=SC2154
# An apt with lists and downloads of its own, in the scratch directory, for
# which no package is installed.  It takes no root, and leaves the machine's
# packages and architectures alone.  Source it after common.sh.

apt_options=()

# Usage: private_apt apt-get|apt-cache ARGUMENT...
private_apt() {
	"$1" -o "Dir::State=$scratch" -o "Dir::State::status=$scratch/status" \
		-o "Dir::Cache=$scratch" "${apt_options[@]}" "${@:2}"
}

# Usage: fetch_lists [deb|deb-src SUITE...]
#
# Without arguments, from the machine's own sources.  Otherwise from suites of
# the Debian mirror that the machine uses.
fetch_lists() {
	local mirror suite
	mkdir -p "$scratch"/{lists,archives}/partial "$scratch/sources"
	touch "$scratch/status"
	if (($#)); then
		# shellcheck disable=SC2016 # for apt to expand
		read -r mirror < <(apt-get indextargets --format '$(REPO_URI)' \
			'Label: Debian') || die "apt's package lists name no Debian mirror"
		for suite in "${@:2}"; do
			echo "$1 $mirror $suite main"
		done >"$scratch/sources/mirror.list"
		apt_options+=(-o Dir::Etc::sourcelist=/dev/null
			-o "Dir::Etc::sourceparts=$scratch/sources")
		private_apt apt-get -qq update --error-on=any
	else
		private_apt apt-get -qq update ||
			echo "Going on with the package lists that came." >&2
	fi
}

# Downloads packages, without what they depend on.
download() {
	(cd "$scratch/archives/partial" && private_apt apt-get -qq download "$@")
}

download_with_dependencies() {
	private_apt apt-get -qq install --download-only --no-install-recommends "$@"
}

# Usage: unpack_downloads DIRECTORY
unpack_downloads() {
	local deb
	mkdir -p "$1"
	for deb in "$scratch"/archives/{.,partial}/*.deb; do
		dpkg-deb --extract "$deb" "$1"
	done
}
