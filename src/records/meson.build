# The tool reports a daemon that has died.
liveness = declare_dependency(
  link_with: static_library('liveness', 'liveness.c', dependencies: common))

records = declare_dependency(
  dependencies: [discover, liveness, outage, ports],
  link_with: static_library('records', 'accounts.c', 'adapters.c', 'archive.c', 'events.c',
                            'outage-jobs.c', 'outages.c', 'recorder.c', 'health.c', 'history.c', 'jobs.c',
                            'metrics.c', 'moves.c', 'store.c', dependencies: [ports, jansson]))
