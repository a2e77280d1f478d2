"""A run's result as JSON."""

from collections.abc import Sequence
from typing import Any

from fragprobe.findings.demangle import demangle
from fragprobe.kernel.result import Reported, Result
from fragprobe.ptx.errors import CannotRun, Site, Stack


def fields(result: Result) -> dict[str, Any]:
    failing = result.failing_warnings
    return {
        "ok": result.ok,
        "findings": [_reported(result, each) for each in result.findings],
        "warnings": [{**_reported(result, each), "fails": each in failing} for each in result.warnings],
        "accepted": [
            {**_reported(result, each), "accept": result.acceptances_of(each)[0]._asdict()}
            for each in result.accepted
        ],
        "unreached": _unreached(result),
        "banks": [{**use._asdict(), "stack": _stack(result, use.stack)} for use in result.banks.values()],
        "evidence": {
            "ran_on": "cpu" if result.toolkit or result.launches else None,
            "arch": str(result.arch),
            "arch_origin": result.arch_origin,
            "toolkit": result.toolkit,
            "launches": result.launches,
            "answered_launches": result.answered_launches,
            "refused_launches": result.refused_launches,
            "kernels": len(result.kernels),
            "libraries": sorted(result.libraries),
            "layouts": {name: evidence._asdict() for name, evidence in result.layouts.items()},
            "rounding_rules": result.rounding_rules,
        },
        "program": _program(result),
        "error": _error(result),
        **_of_command(result),
    }


def _of_command(result: Result) -> dict[str, Any]:
    if result.processes is None:
        return {}
    return {"interrupted": result.was_interrupted, "processes": list(map(_process, result.processes))}


def _process(result: Result) -> dict[str, Any]:
    return {
        "command": result.program,
        "launches": result.launches,
        "findings": sum(len(part.findings) for part in result.parts),
        "program": _program(result),
        "error": next(filter(None, map(_error, result.parts)), None),
    }


def _reported(result: Result, reported: Reported) -> dict[str, Any]:
    return {
        "kind": reported.kind,
        "message": reported.message,
        "count": reported.count,
        "kernel": reported.kernel and demangle(reported.kernel),
        "sites": _sites(result, reported.sites),
        **({"command": reported.program} if reported.program else {}),
    }


def _unreached(result: Result) -> dict[str, Any] | None:
    if result.reach is None:
        return None
    name = result.paths.name
    return {
        "lines": [{**each._asdict(), "file": name(each.file)} for each in result.reach.unreached_lines],
        "loops": [
            {"file": name(file), "line": line, "persistent": is_persistent}
            for (file, line), is_persistent in result.reach.unrepeated_loops
        ],
    }


def _program(result: Result) -> dict[str, Any] | None:
    if result.ending is None:
        return None
    status, explanation, sites = result.ending
    return {
        "status": status if status >= 0 else None,
        "signal": -status if status < 0 else None,
        "message": explanation,
        "sites": _sites(result, sites),
    }


def _error(result: Result) -> dict[str, Any] | None:
    if result.error is None:
        return None
    return {
        "message": str(result.error),
        "kernel": result.kernel and demangle(result.kernel),
        "sites": _sites(result, result.error.sites if isinstance(result.error, CannotRun) else ()),
    }


def _sites(result: Result, sites: Sequence[Site]) -> list[dict[str, Any]]:
    return [site_fields(result, site) for site in sites]


def site_fields(result: Result, site: Site) -> dict[str, Any]:
    return {"role": site.role, "stack": _stack(result, site.stack)}


def _stack(result: Result, stack: Stack) -> list[dict[str, Any]]:
    return [line._asdict() for line in result.paths.as_given(stack)]
