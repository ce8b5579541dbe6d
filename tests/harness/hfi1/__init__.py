"""An emulated hfi1 adapter, on which the real libpsm2, Open MPI and libfabric run unmodified.

adapter.py   the wire, a host's adapters, and what a rank needs in order to use them
trial.py     what a trial is: a job, outages and a schedule; and run(), which says how it went
launch.py    starts a trial's job over each library
stage.py     carries one trial out, on hosts of its own
"""
