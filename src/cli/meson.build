client = declare_dependency(
  dependencies: [settings, sysfs, jansson],
  link_with: static_library('client', 'client.c', 'readiness.c', dependencies: [sysfs, jansson]))

psm_quiesce = executable('psm-quiesce', 'arguments.c', 'main.c', 'show.c', 'status.c',
                         'table.c', dependencies: [client, rescue], install: true)

foreach name, flags : {
  'slurm-prolog': ['-DHOOK_IS_PROLOG=1'],
  'slurm-epilog': [],
  'pbs-prologue': ['-DHOOK_IS_PBS=1', '-DHOOK_IS_PROLOG=1'],
  'pbs-epilogue': ['-DHOOK_IS_PBS=1'],
}
  executable(name, 'hook.c', c_args: flags, dependencies: client, install: true,
             install_dir: get_option('libexecdir') / 'psm-quiesce')
endforeach
