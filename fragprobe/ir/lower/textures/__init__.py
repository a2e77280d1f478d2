"""Textures and surfaces, as arithmetic and ordinary accesses to global memory. So all checks apply to them.

objects      read the descriptor that a handle points to; txq and suq
coordinates  from a coordinate to two texels and the fraction between them
sampling     tex
surfaces     suld and sust

Where NVIDIA's documents leave the rounding open, it is what an H100 does.
"""
