"""CUDA arrays, and texture and surface objects.

formats      the texels' formats, as the runtime and the driver name them
limits       the largest sizes
arrays       allocate arrays, each of which is pitched device memory
copies       copy to and from them
objects      create textures and surfaces
descriptors  write what their handles point to, which `ir/textures.py` lays out
"""
