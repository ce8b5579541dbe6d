ranks = declare_dependency(
  dependencies: common,
  link_with: static_library('ranks', 'format-1.c', 'ledger.c', 'proc.c', 'ranks.c',
                            dependencies: common))
