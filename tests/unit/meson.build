foreach name, deps : {
  'text': [common],
  'timespan': [common],
}
  test(name, executable('test-' + name, 'test-' + name + '.c', include_directories: tests,
                        dependencies: [cmocka] + deps),
       timeout: 600)
endforeach
