# The tool inspects processes too, and should not have to load libnl and libsystemd for it.
inspect = declare_dependency(
  dependencies: [ranks, settings],
  link_with: static_library('inspect', 'census.c', 'descriptors.c', 'device-files.c', 'exempt.c',
                            'inspect.c',
                            'job.c', 'marks.c', 'memory.c', implicit_include_directories: false,
                            dependencies: common))

discover = declare_dependency(
  dependencies: [inspect, runtime],
  link_with: static_library('discover', 'discover.c', 'openers.c', 'process-table.c',
                            'queue-pairs.c', 'search.c', 'suspended.c', 'tracker.c', 'verdict.c',
                            'watchpoints.c',
                            implicit_include_directories: false, # search.h is the C library's too
                            dependencies: [runtime, libnl, verbs]))
