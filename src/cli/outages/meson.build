outages = declare_dependency(
  dependencies: [outage, routes_formats],
  link_with: static_library('outages', 'analysis.c', 'cabling.c', 'fleet.c', 'gather.c', 'line.c',
                            'local.c', 'node-set.c', 'scan.c', 'summary.c', 'when.c',
                            dependencies: [routes_formats, jansson]))
