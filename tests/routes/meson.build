foreach name : ['adaptive', 'behaviour', 'captures', 'property']
  test('routes-' + name, find_program('/usr/bin/python3'), args: ['-B', files('test_' + name + '.py')],
       env: {'PSMQ_ROUTES': routes.full_path()}, depends: routes, suite: 'routes', timeout: 600)
endforeach

test('routes-formats', executable('test-formats', 'test-formats.c', dependencies: [routes_formats, cmocka]),
     suite: 'routes')

if get_option('fuzz')
  foreach name, roles : {
    'topology': 'topology unicast',
    'tables': 'unicast multicast against',
    'adaptive': 'adaptive',
    'lanes': 'path_sls sl2vl',
  }
    executable('fuzz-routes-' + name, 'fuzz-routes.c', c_args: '-DFUZZ_ROLES="@0@"'.format(roles),
               dependencies: routes_core, link_args: '-fsanitize=fuzzer')
  endforeach
endif
