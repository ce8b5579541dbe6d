# shellcheck shell=bash
# Shared by the scripts in tools/.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Each script's opening comment is its help.
if [[ ${1-} == --help || ${1-} == -h ]]; then
	sed -n '2,${/^#/!q; s/^# \?//p}' "$0"
	exit
fi

BUILD_PACKAGES=(gcc libc6-dev meson ninja-build pkg-config scdoc libibverbs-dev libsystemd-dev
	libinih-dev libjansson-dev libnl-3-dev libcmocka-dev libpsm2-dev libopenmpi-dev)

# shellcheck disable=SC2034
SANDBOX_PACKAGES=(python3 util-linux mount)

SLURM_PACKAGES=(slurmctld slurmd slurm-client munge iproute2)

say() {
	printf '== %s\n' "$*" >&2
}

# become_root "$@": namespaces, device nodes and package installs all need root.
become_root() {
	((EUID == 0)) || exec sudo -- "$0" "$@"
}

# need PACKAGE...: installs those of these Debian packages that are missing.
need() {
	local package missing=()
	if ! command -v apt-get >/dev/null; then
		say "No apt-get here; going on as if the counterparts of these were installed: $*"
		return
	fi
	for package; do
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0
	say "Installing ${missing[*]}"
	apt-get -qq update
	DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 install -y \
		--no-install-recommends "${missing[@]}" >/dev/null
}

# need_idle PACKAGE...: as need, for servers that only the tests run. None is started, now or at boot.
need_idle() {
	local before unit policy=/usr/sbin/policy-rc.d
	before=$(echo /etc/systemd/system/*.wants/*)
	(
		# Debian's packages ask this script whether they may start a service.
		if [[ ! -e $policy ]]; then
			trap 'rm -f "$policy"' EXIT
			printf '#!/bin/sh\nexit 101\n' >"$policy"
			chmod 755 "$policy"
		elif "$policy" munge start &>/dev/null; then
			say "$policy lets packages start their services; stop any that these start: $*"
		fi
		need "$@"
	)
	for unit in /etc/systemd/system/*.wants/*; do
		[[ " $before " == *" $unit "* ]] || rm "$unit"
	done
}

# build NAME [MESON OPTION...]: builds the programs and the tests in build/NAME.
build() {
	local dir=$top/build/$1 log
	shift
	need "${BUILD_PACKAGES[@]}"
	if [[ ! -e $dir/build.ninja ]]; then
		say "Building in ${dir#"$top"/}"
		log=$(meson setup -Dtests=true "$@" "$dir" "$top") || { echo "$log" >&2; return 1; }
	fi
	log=$(ninja -C "$dir") || { echo "$log" >&2; return 1; }
}

# cached RECIPE PACKAGE...: prints the directory that holds what the script RECIPE builds, with these
# packages installed. It is built once, in $PSMQ_LAB_CACHE, by "RECIPE DIR SOURCE...", where each
# SOURCE is one of this machine's Debian mirrors and a suite: "URI SUITE".
cached() {
	local cache=${PSMQ_LAB_CACHE:-/var/cache/psm-quiesce-lab} name=${1##*/build-} dir sources
	dir=$cache/$name-$(sha256sum <"$1" | cut -c-16)
	mkdir -p "$cache"
	{
		flock 9
		if [[ ! -d $dir ]]; then
			need "${@:2}"
			say "Building $dir, once"
			apt-get -qq update
			# shellcheck disable=SC2016
			mapfile -t sources < <(apt-get indextargets --format '$(REPO_URI) $(RELEASE)' \
				'Origin: Debian' | grep -E ' bookworm(-security)?$' | sort -u)
			rm -rf --one-file-system "$dir.new"
			mkdir "$dir.new"
			"$1" "$dir.new" "${sources[@]}" >"$dir.log" 2>&1 9>&- ||
				{ tail -n 30 "$dir.log"; exit 1; }
			mv "$dir.new" "$dir"
		fi
	} >&2 9>"$cache/$name.lock"
	echo "$dir"
}

# unpack_source PACKAGE SOURCE...: unpacks the upstream source of a Debian package in the current
# directory. Each SOURCE is "URI SUITE". apt's state is private, so the host needs no deb-src line.
unpack_source() {
	local apt=(apt-get -qq -o Dir::Etc::sourcelist="$PWD/sources.list" -o Dir::Cache="$PWD/cache"
		-o Dir::Etc::sourceparts="$PWD/parts" -o Dir::State::lists="$PWD/lists")
	mkdir -p lists/partial cache parts
	printf 'deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] %s main\n' \
		"${@:2}" >sources.list
	"${apt[@]}" update
	"${apt[@]}" source --download-only "$1"
	tar xf "$1"_*.orig.tar.*
}

# need_emulator: what tests/harness/hfi1 needs to run jobs.
need_emulator() {
	need iproute2 openmpi-bin
}

# need_opx: a libfabric that has the OPX provider, in $PSMQ_OPX. It takes two minutes to build, once.
need_opx() {
	PSMQ_OPX=$(cached "$top/tests/harness/hfi1/build-opx" autoconf automake libtool make xz-utils \
		libibverbs-dev libnuma-dev uuid-dev)
	export PSMQ_OPX
}

# need_test_tools: what the integration tests run.
need_test_tools() {
	need "${SANDBOX_PACKAGES[@]}" python3-pytest strace gdb fish bindfs systemd iproute2 \
		bash-completion clustershell pdsh
	need_emulator
	need_idle "${SLURM_PACKAGES[@]}" prometheus prometheus-node-exporter
}

# need_linters: what tools/lint runs, and the headers that it reads.
need_linters() {
	need git clang-format clang-tidy shellcheck mypy python3-pytest libfuse3-dev
}

# shellcheck disable=SC2034
PYTEST=(tests/harness/sandbox env PYTHONPATH=tests/harness /usr/bin/python3 -B -m pytest -q -p no:cacheprovider)

# test_each_file COMMAND...: runs a pytest command on each file of integration tests. They spend most
# of their time waiting, so several files run at once, each in its own sandbox.
test_each_file() {
	# shellcheck disable=SC2016
	printf '%s\n' tests/slurm/test_brief.py tests/integration/test_*.py | xargs -P 3 -I{} bash -c \
		'out=$("${@:2}" "$1" 2>&1) && echo "$1: ${out##*$'"'\n'"'}" || { echo "$out"; exit 1; }' \
		- {} "$@"
}

# first_release KIND: prints the path of release 0.1.0 as a package, built once from git's history.
first_release() {
	local tree=$top/build/package/0.1.0
	if [[ ! -s $tree/$1.path ]]; then
		if [[ ! -d $tree ]]; then
			git init -q "$tree.new"
			git -c safe.directory="$top" -C "$top" archive 0a8f3cc | tar -C "$tree.new" -x
			git -C "$tree.new" add .
			mv "$tree.new" "$tree"
		fi
		"$tree/tools/package" "$1" >"$tree/$1.path"
	fi
	cat "$tree/$1.path"
}
