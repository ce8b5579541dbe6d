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
  'file.c', 'proc.c', 'proctext.c',
                            'text.c',
  'timespan.c',
)

common = declare_dependency(
  include_directories: src,
  link_with: static_library('common', common_sources, include_directories: src,
                            dependencies: [inih, threads]))

# What only the daemon needs, since it takes libsystemd.
runtime = declare_dependency(
  dependencies: [common, libsystemd, threads],
  link_with: static_library('runtime', 'log.c', 'workers.c', dependencies: [common, libsystemd]))
