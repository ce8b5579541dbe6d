# The side that asks, which should not have to load libibverbs and libsystemd.
client = declare_dependency(
  dependencies: [common, jansson],
  link_with: static_library('client', 'client.c', 'commands.c', dependencies: [common, jansson]))

control = declare_dependency(
  dependencies: [client, discover, records, signaller],
  link_with: static_library('control', 'answers.c', 'holds.c', 'operator.c', 'reports.c',
                            'request.c', 'roll-call.c', 'shares.c', 'sockets.c', 'standing.c', 'status.c', dependencies: records))
