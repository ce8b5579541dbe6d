routes_core = declare_dependency(
  dependencies: [common, jansson, threads],
  link_with: static_library(
    'routes',
    'alloc.c', 'check.c', 'compare.c', 'fabric.c', 'flood.c', 'graph.c', 'input.c', 'lmc.c',
    'multicast.c', 'netdiscover.c', 'path-sls.c', 'progress.c', 'remarks.c', 'report-dot.c',
    'report-json.c', 'report-text.c', 'scan.c', 'sl2vl.c', 'subnet-list.c', 'topology.c',
    'trace.c', 'unicast.c',
    dependencies: [common, jansson]))

routes = executable('psm-quiesce-routes', 'main.c', 'dumps.c', dependencies: routes_core,
                    install: true)
