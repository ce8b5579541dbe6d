# The readers need neither the check nor the reports, so that other programs can use them.
routes_formats = declare_dependency(dependencies: common, link_with: static_library(
  'routes-formats', 'formats/adaptive.c', 'formats/alloc.c', 'formats/fabric.c', 'formats/input.c',
  'formats/multicast.c', 'formats/netdiscover.c', 'formats/noise.c', 'formats/path-sls.c',
  'formats/progress.c', 'formats/remarks.c', 'formats/scan.c', 'formats/sl2vl.c',
  'formats/subnet-list.c', 'formats/topology.c', 'formats/unicast.c', dependencies: common))

routes_core = declare_dependency(dependencies: [routes_formats, jansson], link_with: static_library(
  'routes', 'check.c', 'compare.c', 'explore.c', 'flood.c', 'graph.c', 'lmc.c', 'routing.c',
  'trace.c', 'unowned.c', 'report/dot.c', 'report/json.c', 'report/text.c',
  dependencies: [routes_formats, jansson]))

routes = executable('psm-quiesce-routes', 'main.c', 'dumps.c', dependencies: routes_core,
                    install: true)
