kernel_model = declare_dependency(sources: files('kernel.c'), include_directories: tests)

test('sim', executable('sim', 'bounds.c', 'host.c', 'libraries.c', 'main.c', 'signals.c',
                       'world.c', dependencies: [core, kernel_model]),
     args: ['1', '10000'], timeout: 600)
