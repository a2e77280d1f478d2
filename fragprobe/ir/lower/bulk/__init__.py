"""Bulk copies, and the other instructions that send bytes to a block of the cluster.

    operands        where the bytes go, and how a reduction combines them
    runs            copies of contiguous bytes, st.async and st.bulk
    boxes           copies of a tensor's box
    map_edits       build or edit a tensor map on the device
    launch_control  take over the work of a cluster that has not started

A copy lands as soon as it is issued. The check for races learns which mbarrier or group completes it.
"""
