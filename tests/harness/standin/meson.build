# Never sanitised: they are preloaded into, or run beside, the programs under test.
plain = ['b_sanitize=none']

if not get_option('fuzz')
  shared_module('verbs-standin', 'verbs.c', include_directories: [src, tests],
                dependencies: verbs.partial_dependency(compile_args: true),
                override_options: plain)
  shared_module('rdma-netlink-standin', 'rdma-netlink.c', include_directories: [src, tests],
                dependencies: libnl, override_options: plain)
  executable('kill-at', 'kill-at.c', include_directories: src, override_options: plain)
  executable('old-kernel', 'old-kernel.c', include_directories: src, override_options: plain)
  executable('rank', 'rank.c', override_options: plain)
  executable('worker', 'worker.c', override_options: plain)
endif
