common = declare_dependency(
  include_directories: src,
  link_with: static_library('common', 'file.c', 'policy.c', 'portname.c', 'proctext.c', 'text.c',
                            'timespan.c', include_directories: src, dependencies: threads))

outage = declare_dependency(
  dependencies: [common, jansson],
  link_with: static_library('outage', 'outage.c', dependencies: [common, jansson]))
