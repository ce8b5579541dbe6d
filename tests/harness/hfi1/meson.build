# Never sanitised: they are preloaded into, or linked with, libraries that are not.
if not get_option('fuzz')
  shared_module('hfi1-standin', 'device.c', c_args: '-U_FILE_OFFSET_BITS',
                dependencies: cc.find_library('dl'), override_options: plain)
  executable('hfi1-wire', 'wire.c', override_options: plain)
  executable('job-psm2', 'job.c', 'net-psm2.c', dependencies: cc.find_library('psm2'),
             override_options: plain)
  executable('job-mpi', 'job.c', 'net-mpi.c', override_options: plain,
             dependencies: dependency('ompi-c', include_type: 'system'))
endif
