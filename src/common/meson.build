common = declare_dependency(
  include_directories: src,
  link_with: static_library('common', 'text.c', 'timespan.c',
                            include_directories: src, dependencies: [inih]))
