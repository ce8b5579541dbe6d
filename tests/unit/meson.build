core_rig = declare_dependency(sources: files('core-rig.c'), dependencies: [core, kernel_model])
records_rig = declare_dependency(sources: files('records-rig.c'), dependencies: records)

foreach name, deps : {
  'accounts': [records_rig],
  'archive': [records],
  'core-cycle': [core_rig],
  'core-sigstop': [core_rig],
  'core-library': [core_rig],
  'core-link': [core_rig],
  'glances': [core_rig, discover],
  'health': [records_rig],
  'history': [records_rig],
  'job': [common, declare_dependency(sources: files('../../src/discover/job.c'))],
  'ledger': [ranks],
  'metrics': [records_rig],
  'marks': [common, declare_dependency(sources: files('../../src/discover/marks.c'))],
  'outages': [records_rig],
  'portname': [common],
  'proctext': [common],
  'psm2': [core_rig, discover],
  # The loader is built again, to find its installed file in the test's working directory.
  'settings': [settings, declare_dependency(
    sources: files('../../src/settings/load.c'),
    compile_args: ['-UPSMQ_CONFIG_FILE', '-DPSMQ_CONFIG_FILE="installed.conf"',
                   '-DSHIPPED_CONF="@0@"'.format(meson.project_source_root() / 'conf')])],
  'shares': [control],
  'slurm-plan': [slurm_plan],
  'text': [common],
  'timespan': [common],
}
  test(name, executable('test-' + name, 'test-' + name + '.c', include_directories: tests,
                        dependencies: [cmocka] + deps),
       timeout: 600)
endforeach
