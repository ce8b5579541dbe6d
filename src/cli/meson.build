readiness = declare_dependency(
  dependencies: [client, settings, sysfs],
  link_with: static_library('readiness', 'readiness.c', 'terms.c', dependencies: client))

subdir('outages')

psm_quiesce = executable('psm-quiesce', 'arguments.c', 'main.c', 'resume.c', 'phrases.c', 'show.c',
                         'status.c', 'table.c', 'outages/commands.c', 'outages/words.c',
                         dependencies: [inspect, liveness, outages, readiness, rescue],
                         install: true)

foreach name, flags : {
  'slurm-prolog': ['-DHOOK_IS_PROLOG=1'],
  'slurm-epilog': [],
  'pbs-prologue': ['-DHOOK_IS_PBS=1', '-DHOOK_IS_PROLOG=1'],
  'pbs-epilogue': ['-DHOOK_IS_PBS=1'],
}
  executable(name, 'hook.c', c_args: flags, dependencies: readiness, install: true,
             install_dir: get_option('libexecdir') / 'psm-quiesce')
endforeach
