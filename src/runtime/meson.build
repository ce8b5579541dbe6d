runtime = declare_dependency(
  dependencies: [common, libsystemd, threads],
  link_with: static_library('runtime', 'log.c', 'memlock.c', 'workers.c',
                            dependencies: [common, libsystemd]))
