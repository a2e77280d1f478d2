"""What scripts ask of nvidia-smi, answered for our device.

It runs by itself, and imports nothing of fragprobe's.
"""

import argparse
import os

_UUID = "GPU-00000000-0000-0000-0000-000000000000"
_DRIVERS = {"12": "575.00", "13": "580.00"}
"""For each major version of CUDA, one that is new enough."""
_ALIASES = {"gpu_name": "name", "gpu_uuid": "uuid", "gpu_bus_id": "pci.bus_id"}


def _facts() -> dict[str, tuple[object, str]]:
    """Each with its unit."""
    number, memory, toolkit, name = os.environ["FRAGPROBE_DEVICE"].split(",")
    major, minor, _ = toolkit.split(".")
    return {
        "index": (0, ""),
        "count": (1, ""),
        "name": (name, ""),
        "uuid": (_UUID, ""),
        "pci.bus_id": ("00000000:00:00.0", ""),
        "compute_cap": (f"{number[:-1]}.{number[-1]}", ""),
        "driver_version": (_DRIVERS.get(major, max(_DRIVERS.values())), ""),
        "cuda_version": (f"{major}.{minor}", ""),
        "memory.total": (int(memory) >> 20, "MiB"),
        "memory.free": (int(memory) >> 20, "MiB"),
        "memory.used": (0, "MiB"),
        "utilization.gpu": (0, "%"),
    }


def _query(fields: list[str], style: list[str]) -> list[str]:
    """What has no meaning for us, such as a temperature, gets the answer of a card that cannot tell."""
    names = [_ALIASES.get(each, each) for each in fields]
    found = [_facts().get(name, ("[N/A]", "")) for name in names]
    header = (f"{name} [{unit}]" if unit else name for name, (_, unit) in zip(names, found, strict=True))
    values = (f"{value} {unit * ('nounits' not in style)}".strip() for value, unit in found)
    return [", ".join(values)] if "noheader" in style else [", ".join(header), ", ".join(values)]


def _main() -> None:
    parser = argparse.ArgumentParser(
        "nvidia-smi", description="fragprobe's stand-in. It has only these options."
    )
    parser.add_argument("-L", "--list-gpus", action="store_true")
    parser.add_argument("-q", "--query", "--version", action="store_true")
    parser.add_argument("-i", "--id", choices=["0", _UUID])
    parser.add_argument("--query-gpu", metavar="FIELD,...")
    parser.add_argument("--query-compute-apps", metavar="FIELD,...")
    parser.add_argument("--format", default="csv")
    options, facts = parser.parse_args(), {name: value for name, (value, _) in _facts().items()}
    style = options.format.replace(" ", "").split(",")
    lines = [f"GPU 0: {facts['name']} (UUID: {_UUID})"]
    if options.query_gpu:
        lines = _query(options.query_gpu.replace(" ", "").lower().split(","), style)
    elif options.query_compute_apps:
        lines = [] if "noheader" in style else [options.query_compute_apps.replace(",", ", ")]
    elif not options.list_gpus:
        driver = facts["driver_version"]
        lines.insert(
            0, f"NVIDIA-SMI {driver}    Driver Version: {driver}    CUDA Version: {facts['cuda_version']}"
        )
    for line in lines:
        print(line)


if __name__ == "__main__":
    _main()
