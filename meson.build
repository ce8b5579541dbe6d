project('psm-quiesce', 'c',
        version: '0.2.0',
        meson_version: '>= 0.58',
        default_options: ['c_std=gnu11', 'warning_level=2', 'werror=true',
                          'buildtype=debugoptimized', 'sysconfdir=/etc'])

cc = meson.get_compiler('c')
prefix = get_option('prefix')
confdir = prefix / get_option('sysconfdir') / 'psm-quiesce'

add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
                      '-Wno-unused-parameter', '-Wvla',
                      '-DPSMQ_VERSION="@0@"'.format(meson.project_version()),
                      '-DPSMQ_CONFIG_FILE="@0@"'.format(confdir / 'psm-quiesce.conf'),
                      language: 'c')
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

src = include_directories('src')
threads = dependency('threads')
inih = dependency('inih')
jansson = dependency('jansson', version: '>= 2.11')
libnl = dependency('libnl-3.0')
libsystemd = dependency('libsystemd', version: '>= 239')
verbs = dependency('libibverbs')

foreach part : ['common', 'settings', 'runtime', 'core', 'ranks', 'ports', 'discover', 'signaller',
                'records', 'control', 'daemon', 'routes', 'cli', 'slurm']
  subdir('src' / part)
endforeach

foreach unit : ['psm-quiesced.service', 'psm-quiesce-slurm.service']
  configure_file(input: 'systemd' / unit + '.in', output: unit,
                 configuration: {'bindir': prefix / get_option('bindir'),
                                 'sbindir': prefix / get_option('sbindir'),
                                 'if_247': libsystemd.version().version_compare('>= 247') ? '' : '#'},
                 install_dir: get_option('unitdir'))
endforeach

install_data('conf/psm-quiesce.bash', rename: 'psm-quiesce',
             install_dir: get_option('datadir') / 'bash-completion/completions')

if get_option('tests')
  cmocka = dependency('cmocka')
  tests = include_directories('tests')
  foreach part : ['harness/standin', 'harness/hfi1', 'bench', 'sim', 'unit', 'routes', 'fuzz']
    subdir('tests' / part)
  endforeach
endif

# The manual and the examples name the paths of a package. These sed arguments put in the real ones.
datadir = prefix / get_option('datadir')
relocate = []
foreach packaged, real : {
  '/usr/bin': prefix / get_option('bindir'),
  '/usr/sbin': prefix / get_option('sbindir'),
  '/usr/libexec': prefix / get_option('libexecdir'),
  '/usr/share': datadir,
  '/usr/share/doc': datadir / 'doc',
  '/etc': prefix / get_option('sysconfdir'),
}
  # Not within a longer path, which an earlier one of these may just have written.
  rule = 's|(^\\|[^[:alnum:]/])@0@/psm-quiesce|\\1@1@/psm-quiesce|g'
  relocate += ['-e', rule.format(packaged, real.replace('&', '\\&'))]
endforeach

texts = {'README.md': 'doc/psm-quiesce'}
foreach page : run_command('sh', '-c', 'ls docs/*.md', check: true).stdout().split()
  texts += {page: 'doc/psm-quiesce/docs'}
endforeach
foreach example : ['alerts.yml', 'grafana.json', 'health-check', 'nhc.conf', 'omni-path.conf', 'pbs-hook.py',
                   'psm-quiesce.conf', 'psm-quiesce.nhc']
  texts += {'conf' / example: 'psm-quiesce'}
endforeach
foreach text, directory : texts
  configure_file(input: text, output: '@PLAINNAME@', command: ['sed', '-E', relocate, '@INPUT@'],
                 capture: true, install_dir: datadir / directory,
                 install_mode: text == 'conf/health-check' ? 'rwxr-xr-x' : 'rw-r--r--')
endforeach

scdoc = find_program('scdoc')
foreach page : run_command('sh', '-c', 'cd man && ls *.scd', check: true).stdout().split()
  name = page.replace('.scd', '')
  source = configure_file(input: 'man' / page, output: page, capture: true,
                          command: ['sed', '-E', relocate, '@INPUT@'])
  custom_target(name, input: source, output: name,
                command: ['sh', '-c', '"$0" <"$1"', scdoc, '@INPUT@'], capture: true,
                install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[-2])
endforeach
