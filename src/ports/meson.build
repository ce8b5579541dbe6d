# The tool reads sysfs too, and should not have to load libibverbs and libsystemd for it.
sysfs = declare_dependency(
  dependencies: common,
  link_with: static_library('sysfs', 'sysfs.c', dependencies: common))
ports = declare_dependency(
  dependencies: [sysfs, ranks, runtime],
  link_with: static_library('ports', 'claims.c', 'counters.c', 'devices.c', 'hotplug.c', 'port-table.c', 'verbs.c',
                            dependencies: [runtime, verbs]))
