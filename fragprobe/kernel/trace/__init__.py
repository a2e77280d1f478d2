"""`fragprobe trace`: call the user's kernel on tensors that we supply, and judge what it computes.

request     what was asked for, on the command line or in the config file
floats      what the float types can hold
tensors     reads --tensor
operations  the operations of an --expect
expect      reads and evaluates --expect
inputs/     the sets of inputs to try
rounding/   how close is close enough
views       reads --at and --element
plan        all the options, read and checked
harness     the generated `main`
execution   one run of the built program
verdict     compares the outputs, and reports why they are wrong
inspection  answers --at and --element
judged_run  the runs under the checks, and what follows from them
tracer      the entry point, which does all this in order
"""
