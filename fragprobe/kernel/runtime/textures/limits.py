"""The largest textures and surfaces. They are an H100's, and stand for those of every architecture."""

from collections.abc import Iterator

ALIGNMENT, PITCH_UNIT = 512, 32
"""Of the start and of the rows of memory that a texture reads."""

_LIMITS = {  # by the name in cudaDeviceProp: each size under its cudaDeviceAttr
    "maxTexture1D": {21: 131072},
    "maxTexture2D": {22: 131072, 23: 65536},
    "maxTexture3D": {24: 16384, 25: 16384, 26: 16384},
    "maxTexture3DAlt": {47: 8192, 48: 8192, 49: 32768},
    "maxTexture1DLayered": {42: 32768, 43: 2048},
    "maxTexture2DLayered": {27: 32768, 28: 32768, 29: 2048},
    "maxTextureCubemap": {52: 32768},
    "maxTextureCubemapLayered": {53: 32768, 54: 2046},
    "maxTexture1DLinear": {69: 1 << 28},
    "maxTexture2DLinear": {70: 131072, 71: 65000, 72: 2097120},
    "maxSurface1D": {55: 32768},
    "maxSurface2D": {56: 131072, 57: 65536},
    "maxSurface3D": {58: 16384, 59: 16384, 60: 16384},
    "maxSurface1DLayered": {61: 32768, 62: 2048},
    "maxSurface2DLayered": {63: 32768, 64: 32768, 65: 2048},
    "maxSurfaceCubemap": {66: 32768},
    "maxSurfaceCubemapLayered": {67: 32768, 68: 2046},
    "surfaceAlignment": {30: ALIGNMENT},
}


def fits(name: str, *sizes: int) -> bool:
    """Whether there is such a limit, and the sizes keep to it."""
    limits = _LIMITS.get(name, {}).values()
    return bool(limits) and all(size <= limit for size, limit in zip(sizes, limits, strict=True))


def texture_properties() -> Iterator[tuple[str, int, int]]:
    """The name in cudaDeviceProp, the cudaDeviceAttr, and the value."""
    for name, limits in _LIMITS.items():
        for place, (attribute, limit) in enumerate(limits.items()):
            yield f"{name}[{place}]" if len(limits) > 1 else name, attribute, limit
