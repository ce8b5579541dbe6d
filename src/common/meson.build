common_sources = files(
  'portname.c',
  'settings-error.c',
  'settings-keys.c',
  'settings-lists.c',
  'settings-load.c',
  'settings-parse.c',
  'settings-syntax.c',
  'settings-types.c',
  'settings-users.c',
  'text.c',
  'timespan.c',
)

common = declare_dependency(
  include_directories: src,
  link_with: static_library('common', common_sources, include_directories: src,
                            dependencies: [inih, threads]))
