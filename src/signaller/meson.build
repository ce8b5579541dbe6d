# The tool resumes ranks by the same rules, and should not have to load libibverbs for it.
rescue = declare_dependency(
  dependencies: [core, ranks, sysfs],
  link_with: static_library('rescue', 'keeper.c', 'rescue.c', dependencies: [core, ranks, sysfs]))

signaller = declare_dependency(
  dependencies: [core, ports],
  link_with: static_library('signaller', 'links.c', 'orders.c', 'priority.c', 'signaller.c',
                            dependencies: ports))
