runtime = declare_dependency(
  dependencies: [settings, libsystemd, threads],
  link_with: static_library('runtime', 'log.c', 'memlock.c', 'reload.c', 'workers.c',
                            dependencies: [common, libsystemd]))
