# The tool resumes ranks by the same rules, and should not have to load libibverbs for it.
rescue = declare_dependency(
  dependencies: [core, ranks, jansson],
  link_with: static_library('rescue', 'rescue.c', dependencies: [core, ranks, jansson]))

signaller = declare_dependency(
  dependencies: [core, ports],
  link_with: static_library('signaller', 'links.c', 'orders.c', 'priority.c', 'signaller.c',
                            dependencies: ports))
