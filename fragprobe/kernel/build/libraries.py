"""Tell the names of CUDA and its libraries from the user's own."""

import os
import re

# By the prefix of their functions, headers and library files.
_LIBRARIES = {
    "cublas": "cuBLAS",
    "cudnn": "cuDNN",
    "cudss": "cuDSS",
    "cufft": "cuFFT",
    "cufile": "cuFile",
    "cupti": "CUPTI",
    "curand": "cuRAND",
    "cusolver": "cuSOLVER",
    "cusparse": "cuSPARSE",
    "cutensor": "cuTENSOR",
    "nccl": "NCCL",
    "npp": "NPP",
    "nvjitlink": "nvJitLink",
    "nvjpeg": "nvJPEG",
    "nvml": "NVML",
    "nvrtc": "NVRTC",
    "nvshmem": "NVSHMEM",
    "nvtx": "NVTX",
}
IMPLEMENTED = ("cuBLAS", "cuRAND")
_OTHER_LIBRARY_FILES = ("cuda", "cudart", "cudart_static", "culibos", "nvidia-ml", "nvToolsExt")


def library_of(name: str) -> str | None:
    """Of a function such as cublasSgemm, or a header such as cublas_v2.h."""
    for prefix, library in _LIBRARIES.items():
        if re.match(rf"(?i:{prefix})[is]?(?:[A-Z_.]|$)", name):
            return library
    return None


def is_replaced(path: str) -> bool:
    """Whether this is a library file of CUDA's, which a program must not link or load."""
    file = re.fullmatch(r"lib([\w-]+)\.(?:a|so[.\d]*)", os.path.basename(path))
    return bool(file and (file[1] in _OTHER_LIBRARY_FILES or file[1].lower().startswith(tuple(_LIBRARIES))))


def belongs_to_cuda(function: str) -> bool:
    """For a function that the stand-in lacks, which has all those of the runtime and the driver."""
    return bool(library_of(function) and re.search("[a-z][A-Z]", function)) or function.startswith("__cuda")


def plain_name(function: str) -> str:
    """Without the suffixes that CUDA's headers add for a version or the per-thread default stream."""
    return re.sub(r"(?:_v\d)?(?:_pt[sd][zs])?$", "", function, count=1)
