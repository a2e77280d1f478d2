"""Scripts that take the place of a build's tools under `exec`. cuda/runtime/compilers.cpp starts them.

Each gets the real tool's path and then its whole command line. They run many times in a build, so they import
nothing of fragprobe's, and little else.
"""
