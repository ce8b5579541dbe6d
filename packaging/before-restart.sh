# shellcheck shell=sh
# Part of both packages' scripts: runs once the new files are in place, before the daemon restarts.
#
# Release 0.1.0 resumes its ranks as it exits, which kills one that is past its library's limit. If it
# is killed instead, its ranks stay in the ledger for the new daemon.

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
	if psm-quiesce status --json 2>/dev/null | grep -F '"version":"0.1.0"' |
		grep -q '"ranks_stopped":[1-9]'; then
		systemctl kill --kill-who=main --signal=KILL psm-quiesced.service || true
	fi
fi
