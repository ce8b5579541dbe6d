project('psm-quiesce', 'c',
        version: '0.1.0',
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
jansson = dependency('jansson')
libnl = dependency('libnl-3.0')
libsystemd = dependency('libsystemd', version: '>= 239')
verbs = dependency('libibverbs')

foreach part : ['common', 'settings', 'runtime', 'core', 'ranks', 'ports', 'discover', 'signaller',
                'records', 'control', 'daemon', 'cli', 'routes']
  subdir('src' / part)
endforeach

configure_file(input: 'systemd/psm-quiesced.service.in', output: 'psm-quiesced.service',
               configuration: {'bindir': prefix / get_option('bindir'),
                               'sbindir': prefix / get_option('sbindir')},
               install_dir: get_option('unitdir'))

install_data('conf/psm-quiesce.conf', 'conf/omni-path.conf', 'conf/alerts.yml', 'conf/nhc.conf',
             'conf/health-check', install_dir: get_option('datadir') / 'psm-quiesce')
install_data('conf/psm-quiesce.bash', rename: 'psm-quiesce',
             install_dir: get_option('datadir') / 'bash-completion/completions')

if get_option('tests')
  cmocka = dependency('cmocka')
  tests = include_directories('tests')
  foreach part : ['harness/standin', 'bench', 'sim', 'unit', 'routes', 'fuzz']
    subdir('tests' / part)
  endforeach
endif

foreach page : run_command('sh', '-c', 'cd man && ls *.scd || true', check: true).stdout().split()
  parts = page.split('.')
  name = page.replace('.scd', '')
  custom_target(name, input: 'man' / page, output: name,
                command: ['sh', '-c', '"$0" <"$1"', find_program('scdoc'), '@INPUT@'], capture: true,
                install: true, install_dir: get_option('mandir') / 'man' + parts[-2])
endforeach
