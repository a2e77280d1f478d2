"""Run a command of the user's, in which every process sees our device.

environment  the variables and the files through which its processes find the stand-in
supervisor   the entry point: start the command, and a server for each of its processes that uses CUDA
server       answer one such process
descendants  leave none of its processes behind
nvidia_smi   the script of that name
"""
