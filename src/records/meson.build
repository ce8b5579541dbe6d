records = declare_dependency(
  dependencies: [ports, jansson],
  link_with: static_library('records', 'events.c', 'health.c', 'history.c', 'jobs.c', 'metrics.c',
                            'moves.c', 'store.c', dependencies: [ports, jansson]))
