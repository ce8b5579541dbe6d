# What decides the credit makes no system call, so the unit tests need no Slurm.
slurm_plan = declare_dependency(
  dependencies: [common, jansson],
  link_with: static_library('slurm-plan', 'account.c', 'loss.c', 'plan.c',
                            dependencies: [common, jansson]))

executable('psm-quiesce-slurm', 'command.c', 'credit.c', 'giveup.c', 'main.c', 'maintenance.c',
           'nodes.c', 'query.c', 'reservation.c', 'subscription.c', 'watch.c', 'work.c',
           c_args: '-DPSMQ_BINDIR="@0@"'.format(prefix / get_option('bindir')),
           dependencies: [client, runtime, settings, slurm_plan], install: true,
           install_dir: get_option('sbindir'))
