ranks = declare_dependency(
  dependencies: common,
  link_with: static_library('ranks', 'ledger.c', 'proc.c', 'ranks.c', dependencies: common))
