core = declare_dependency(
  dependencies: common,
  link_with: static_library('core', 'core.c', 'cycle.c', 'decide.c', 'library.c', 'link.c',
                            'ports.c', 'sigstop.c', 'tally.c', 'watch.c', dependencies: common))
