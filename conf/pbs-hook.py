# For OpenPBS with its cgroup hook, which keeps mom_priv/epilogue from being run. On the server:
#
#   qmgr -c 'create hook psm_quiesce event="execjob_begin,execjob_end"'
#   qmgr -c 'import hook psm_quiesce application/x-python default /usr/share/psm-quiesce/pbs-hook.py'
#
# If prolog_wait is set, set the hook's alarm, which is 30 s by default, to more than that.
import subprocess

import pbs  # type: ignore[import]

event = pbs.event()
hook = "pbs-prologue" if event.type == pbs.EXECJOB_BEGIN else "pbs-epilogue"
try:
    unfit = subprocess.call(["/usr/libexec/psm-quiesce/" + hook, event.job.id]) == 2
except OSError:  # a node without psm-quiesce
    unfit = False
if unfit:
    event.reject("psm-quiesce check fails on this node")
event.accept()
