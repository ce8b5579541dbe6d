# Bound at start, so that no first call has to go through the dynamic loader.
psm_quiesced = executable(
  'psm-quiesced', 'condition.c', 'coverage.c', 'dispatch.c', 'glances.c', 'main.c', 'node-map.c',
  'rank-table.c', 'transitions.c',
  dependencies: [control, rescue],
  link_args: '-Wl,-z,now', install: true, install_dir: get_option('sbindir'))
