settings = declare_dependency(
  dependencies: common,
  link_with: static_library('settings', 'error.c', 'keys.c', 'lists.c', 'load.c', 'parse.c',
                            'syntax.c', 'types.c', 'users.c', dependencies: [common, inih]))
