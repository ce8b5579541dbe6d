discover = declare_dependency(
  dependencies: [runtime, ranks, settings],
  link_with: static_library('discover', 'census.c', 'descriptors.c', 'device-files.c', 'discover.c',
                            'exempt.c', 'inspect.c', 'job.c', 'marks.c', 'memory.c', 'openers.c',
                            'process-table.c', 'queue-pairs.c', 'search.c', 'suspended.c', 'tracker.c', 'verdict.c',
                            'watchpoints.c',
                            implicit_include_directories: false, # search.h is the C library's too
                            dependencies: [runtime, libnl, verbs]))
