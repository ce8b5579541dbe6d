executable('stopwatch', 'stopwatch.c', include_directories: [src, tests],
           dependencies: verbs.partial_dependency(compile_args: true))
