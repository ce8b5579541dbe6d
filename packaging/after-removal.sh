# shellcheck shell=sh
# Part of both packages' scripts: runs after a removal, and never for an upgrade.
#
# Slurm drains a node whose Prolog is missing, is a dangling link, or is a pattern that matches
# nothing, so deleting the site's links is no cure. Nor can every reference be found: slurm.conf
# may be anywhere, or only in slurmd's memory. So wherever there is a scheduler, the hooks' paths
# stay valid and do nothing. Installing the package again replaces them.

hooks=/usr/libexec/psm-quiesce

has_scheduler() {
	for path in /etc/slurm /etc/slurm-llnl /run/slurm /var/spool/slurmd /etc/pbs.conf \
		/var/spool/pbs /var/spool/torque; do
		[ ! -e "$path" ] || return 0
	done
	grep -qsxE 'slurmd|pbs_mom' /proc/[0-9]*/comm
}

if has_scheduler; then
	umask 022
	mkdir -p "$hooks"
	for hook in slurm-prolog slurm-epilog pbs-prologue pbs-epilogue; do
		[ ! -e "$hooks/$hook" ] || continue
		made=yes
		printf '#!/bin/sh\n# Left when psm-quiesce was removed, as a missing hook drains the node.\n' \
			>"$hooks/.new"
		chmod 755 "$hooks/.new"
		mv "$hooks/.new" "$hooks/$hook"
	done
	[ -z "${made-}" ] ||
		echo "psm-quiesce: $hooks now has hooks that do nothing; delete it once no scheduler names them"
else
	rm -rf "$hooks"
fi
if grep -qs '^[^#]*psm-quiesce' /etc/nhc/nhc.conf; then
	echo "psm-quiesce: take it out of /etc/nhc/nhc.conf, or NHC will drain this node" >&2
fi
