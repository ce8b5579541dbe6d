settings = declare_dependency(
  dependencies: common,
  link_with: static_library('settings', 'error.c', 'keys.c', 'load.c', 'syntax.c', 'users.c',
                            'values.c', dependencies: [common, inih]))
