kernel_model = declare_dependency(sources: files('kernel.c'), include_directories: tests)

sim = executable('sim', 'bounds.c', 'host.c', 'libraries.c', 'main.c', 'signals.c', 'world.c',
                 dependencies: [core, kernel_model])
test('sim', sim, args: ['1', '10000'], timeout: 600)

# A newcomer beside a rank that exited in an earlier outage.
foreach seed : ['235976', '246498']
  test('sim-' + seed, sim, args: [seed, '1'])
endforeach
