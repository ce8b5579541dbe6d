discover = declare_dependency(
  dependencies: [runtime, ranks, settings],
  link_with: static_library('discover', 'discover.c', 'exempt.c', 'inspect.c', 'job.c', 'nodes.c',
                            'openers.c', 'psm3.c', 'sweep.c',
                            dependencies: [runtime, libnl, verbs]))
