# shellcheck shell=sh
# Part of both packages' scripts: runs before a removal, and never for an upgrade.

if [ -d /run/systemd/system ]; then
	systemctl stop psm-quiesced.service psm-quiesce-slurm.service || true
fi
# The last chance: the tool that reads the ledger is about to go.
psm-quiesce resume-all >/dev/null ||
	echo "psm-quiesce: some ranks may still be stopped; look for state T in ps" >&2
# A collector would go on exporting it.
rm -f /run/psm-quiesce/metrics.prom
