# Bound at start, so that no first call has to go through the dynamic loader.
psm_quiesced = executable(
  'psm-quiesced',
  'commands.c', 'control.c', 'devices.c', 'events.c', 'fabric.c', 'guard.c',
  'guard-orders.c', 'health.c',
  'history.c', 'holds.c', 'jobs.c', 'main.c', 'metrics.c', 'notes.c', 'publish.c', 'reload.c',
  'reports.c', 'request.c', 'roster.c', 'rules.c', 'snapshot.c', 'totals.c',
  dependencies: [core, discover, ports, ranks, runtime, jansson],
  link_args: '-Wl,-z,now', install: true, install_dir: get_option('sbindir'))
