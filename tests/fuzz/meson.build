# Each target is an executable named fuzz-NAME, with seeds in corpus/NAME.
if get_option('fuzz')
  foreach name, deps : {
    'request': [common, jansson, declare_dependency(sources: '../../src/control/request.c')],
    'ledger': [core, ranks],
    'proctext': [common],
    'report': [outages],
    'settings': [settings],
    'timespan': [common],
  }
    executable('fuzz-' + name, name + '.c', dependencies: deps, link_args: '-fsanitize=fuzzer')
  endforeach
endif
