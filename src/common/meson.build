common = declare_dependency(
  include_directories: src,
  link_with: static_library('common', 'file.c', 'policy.c', 'portname.c', 'proctext.c', 'text.c',
                            'timespan.c', include_directories: src, dependencies: threads))
