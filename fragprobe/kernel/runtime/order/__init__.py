"""The order between launches, copies and the host. It knows no call of CUDA's by name.

checker   the interface: the calls tell it what they issue and wait for, and it reports the races
clocks    what streams, events and waits order
guards    protect the pages that unfinished work uses, so that the host's accesses show
"""
