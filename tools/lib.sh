# shellcheck shell=bash
# Shared by the scripts in tools/.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

BUILD_PACKAGES=(gcc libc6-dev meson ninja-build pkg-config scdoc libibverbs-dev libsystemd-dev
	libinih-dev libjansson-dev libnl-3-dev libcmocka-dev)

# shellcheck disable=SC2034
SANDBOX_PACKAGES=(python3 util-linux mount)

# shellcheck disable=SC2034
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
