"""The entries of fragprobe.toml, or of [tool.fragprobe] in pyproject.toml. See docs/ci.md."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from fragprobe.arch import Arch, parse_archs
from fragprobe.catalog.names.select import Query
from fragprobe.check.config_file import find_accepting, heading, read
from fragprobe.check.request import CLAIM_KEYS, NEEDS_ONE_OF, ConfigEntry, Request
from fragprobe.check.views import UNITS
from fragprobe.errors import BadInput, nearest
from fragprobe.findings.acceptance import Acceptance, read_acceptance
from fragprobe.kernel.build.options import STANDARDS

FORMAT = 1
MAX_ENTRIES = 1_000

_QUERY_KEYS = ("fragment", *Query._fields[1:])
_SELECTION = {"name": str, "arch": list, **dict.fromkeys(_QUERY_KEYS, str)}
_CHECK_KEYS = {
    **_SELECTION,
    **dict.fromkeys((*CLAIM_KEYS, "header", "std", "block", "repeat", "unit", "baseline"), str),
    **dict.fromkeys(("include", "define", "nvcc_option", "bind"), list),
    "ld": int,
    "transposed": bool,
}
_BANKS_KEYS = {
    **_SELECTION,
    **dict.fromkeys(("address", "tile", "order", "swizzle", "at", "repeat", "copy_address"), str),
    **dict.fromkeys(("written_by", "store_as", "header", "std"), str),
    **dict.fromkeys(("bind", "include", "define", "nvcc_option"), list),
    **dict.fromkeys(("bytes", "pitch_bytes", "start_bytes", "copy_bytes", "max_ways"), int),
    **dict.fromkeys(("store", "solve"), bool),
}
_TRACE_KEYS = {
    **dict.fromkeys(("name", "call", "std", "at", "element"), str),
    **dict.fromkeys(("arch", "file", "tensor", "expect", "include", "define", "nvcc_option"), list),
    **dict.fromkeys(("rtol", "atol", "timeout"), float),
    **dict.fromkeys(("bit_exact", "strict"), bool),
    "max_ways": int,
    "jobs": int,
    "multiprocessors": int,
}
_ALSO_ALLOWED: dict[type, tuple[type, ...]] = {str: (str, int), list: (str, int), float: (float, int)}
_CHOICES = {"unit": UNITS, "std": STANDARDS}
_DEFAULT_NEEDS_ONE_OF = {
    "check": {key: needs for key, needs in NEEDS_ONE_OF.items() if key not in CLAIM_KEYS},
    "banks": {
        **{key: ["address", "copy_address"] for key in ("header", "bind")},
        **{key: ["header"] for key in ("include", "define", "std", "nvcc_option")},
    },
    "trace": {},
}
"""An entry takes such a default only if it has a use for it, as a baseline has none for a header."""
_TYPE_NAMES = {
    float: "a number",
    str: "a string",
    list: "a list of strings",
    int: "a whole number",
    bool: "true or false",
}


class Config(NamedTuple):
    requests: list[Request]
    acceptances: tuple[Acceptance, ...] = ()
    """Each trace among the requests has them too."""


def load(path: str, strict: bool = False) -> Config:
    """`strict` makes every trace so, whatever its entry says."""
    text, table = _read_table(path)
    defaults, acceptances = _defaults(path, table.get("defaults", {})), _acceptances(path, text, table)
    requests = []
    for kind, (keys, build) in _KINDS.items():
        for entry, fields in _entries(path, text, kind, table.get(kind, [])):
            try:
                typed = _with_defaults(kind, _typed_fields(fields, keys), defaults[kind])
                if kind == "trace":
                    typed |= {"accept": acceptances, "strict": strict or typed.get("strict", False)}
                requests.append(build(entry, typed))
            except BadInput as error:
                raise BadInput(f"{entry}: {error}") from None
    if not requests:
        raise BadInput(f"{path} has no [[{heading(path, 'check')}]] entry, so there is nothing to check.")
    return Config(requests, acceptances)


def load_acceptances(path: str | None) -> tuple[Acceptance, ...]:
    """For `run` and `trace`. Without a path, from the file that `check` would read."""
    paths = find_accepting() if path is None else [path]
    return tuple(each for path in paths for each in _acceptances(path, *_read_table(path)))


def _acceptances(path: str, text: str, table: dict[str, Any]) -> tuple[Acceptance, ...]:
    acceptances = []
    for entry, fields in _entries(path, text, "accept", table.get("accept", [])):
        try:
            acceptance = read_acceptance(fields)
            if not acceptance.reason:
                raise BadInput("It needs a reason, which tells the next reader why this does no harm.")
        except BadInput as error:
            raise BadInput(f"{entry}: {error}") from None
        acceptances.append(acceptance._replace(config=path, config_line=entry.line))
    return tuple(acceptances)


def _read_table(path: str) -> tuple[str, dict[str, Any]]:
    text, table = read(path)
    version = table.get("format", FORMAT)
    if type(version) is int and version > FORMAT:
        raise BadInput(f"{path} has config format {version}, newer than {FORMAT}. Upgrade fragprobe.")
    if type(version) is not int or version != FORMAT:
        raise BadInput(f"{path}: format must be the number {FORMAT}, not {version!r:.40}.")
    _require_known_keys(path, table, ["format", "defaults", "accept", *_KINDS])
    return text, table


def _defaults(path: str, table: Any) -> dict[str, dict[str, Any]]:
    """For each kind of entry: the keys of [defaults] that it knows, and those of its own [defaults.KIND]."""
    try:
        if not isinstance(table, dict) or not all(isinstance(table.get(kind, {}), dict) for kind in _KINDS):
            raise BadInput("Write it, and any table within it, in single brackets.")
        _require_known_keys("", table, [*_KINDS, *(key for keys, _ in _KINDS.values() for key in keys)])
        return {
            kind: _typed_fields({key: table[key] for key in keys if key in table} | table.get(kind, {}), keys)
            for kind, (keys, _) in _KINDS.items()
        }
    except BadInput as error:
        raise BadInput(f"{path}, [{heading(path, 'defaults')}]: {error}") from None


def _with_defaults(kind: str, own: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    if not own:  # defaults alone make no check
        return own
    fields = defaults | own
    for key, needs in _DEFAULT_NEEDS_ONE_OF[kind].items():
        if key not in own and not any(need in fields for need in needs):
            fields.pop(key, None)
    return fields


def _check_request(entry: ConfigEntry, fields: dict[str, Any]) -> Request:
    query, archs = _pop_selection(fields)
    _resolve_paths(entry, fields)
    request = Request(query, archs, **fields, entry=entry)
    if request == Request(entry=entry):
        raise BadInput("It is empty. Give at least a fragment, an arch or a baseline.")
    request.validate()
    return request


def _banks_request(entry: ConfigEntry, fields: dict[str, Any]) -> Request:
    from fragprobe.plan.smem.address_options import AddressOptions
    from fragprobe.plan.smem.banks import BanksOptions
    from fragprobe.plan.smem.tile_options import TileOptions

    if "max_ways" not in fields:
        raise BadInput("Without max_ways it could never fail. For no conflict, write max_ways = 1.")
    query, archs = _pop_selection(fields)
    layout = TileOptions(*(fields.pop(key, None) for key in TileOptions._fields))
    _resolve_paths(entry, fields)
    code = AddressOptions(**{key: fields.pop(key) for key in AddressOptions._fields if key in fields})
    return Request(archs=archs, banks=BanksOptions(query, layout, code=code, **fields), entry=entry)


def _trace_request(entry: ConfigEntry, fields: dict[str, Any]) -> Request:
    from fragprobe.check.trace_entry import trace_request

    _, archs = _pop_selection(fields)
    return Request(archs=archs, trace=trace_request(fields, os.path.dirname(entry.file)), entry=entry)


def _resolve_paths(entry: ConfigEntry, fields: dict[str, Any]) -> None:
    """An entry's paths count from the folder of its file."""

    def from_config_folder(path: str) -> str:
        return os.path.join(os.path.dirname(entry.file), path)

    fields |= {
        key: from_config_folder(fields[key]) for key in ("header", "python", "baseline") if key in fields
    }
    fields["include"] = tuple(map(from_config_folder, fields.get("include", ())))


def _pop_selection(fields: dict[str, Any]) -> tuple[Query, tuple[Arch, ...]]:
    """Takes its keys out of the fields."""
    if fields.get("arch") == ():
        raise BadInput("arch is empty, so there is nothing to check.")
    query = Query(*(fields.pop(key, None) for key in _QUERY_KEYS))
    return query, tuple(parse_archs(fields.pop("arch", ())))


_KINDS = {
    "check": (_CHECK_KEYS, _check_request),
    "banks": (_BANKS_KEYS, _banks_request),
    "trace": (_TRACE_KEYS, _trace_request),
}
"""Each kind of entry, with the types of its keys and the function that makes a request of it."""


def _entries(path: str, text: str, kind: str, tables: Any) -> Iterator[tuple[ConfigEntry, dict[str, Any]]]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise BadInput(f"{path}: begin each entry with [[{heading(path, kind)}]], in double brackets.")
    if len(tables) > MAX_ENTRIES:
        raise BadInput(f"{path} has {len(tables):,} entries, and the limit is {MAX_ENTRIES:,}.")
    # TOML parsers keep no positions. Entries that are written inline simply have no line.
    brackets = f"[[{heading(path, kind)}]]"
    lines = [n for n, line in enumerate(text.split("\n"), 1) if re.sub(r"\s", "", line).startswith(brackets)]
    for index, table in enumerate(tables):
        name = " ".join(str(table.get("name", "")).split()) or f"{kind} {index + 1}"
        yield ConfigEntry(name, path, lines[index] if len(lines) == len(tables) else None), table


def _typed_fields(table: Mapping[str, Any], types: Mapping[str, type]) -> dict[str, Any]:
    """A lone string stands for a list of one, and a number for its digits."""
    _require_known_keys("", table, list(types))
    fields: dict[str, Any] = {}
    for key, value in table.items():
        kind = types[key]
        items = value if kind is list and isinstance(value, list) else [value]
        allowed = (str, int, float) if key == "arch" else _ALSO_ALLOWED.get(kind, (kind,))  # 8.6 is sm_86
        if any(type(item) not in allowed for item in items):
            raise BadInput(f"{key} must be {_TYPE_NAMES[kind]}, not {value!r:.60}.")
        if any(isinstance(item, str) and "\0" in item for item in items):
            raise BadInput(f"{key} holds a NUL character.")
        if key != "name" and any(not str(item).strip() for item in items):
            raise BadInput(f"{key} {'has an empty item' if isinstance(value, list) else 'is empty'}.")
        fields[key] = tuple(map(str, items)) if kind is list else kind(value)
        if choices := _CHOICES.get(key):
            fields[key] = fields[key].strip().lower()
            if fields[key] not in choices:
                raise BadInput(f"{key} must be {' or '.join(choices)}, not {value!r:.40}.")
    fields.pop("name", None)
    return fields


def _require_known_keys(path: str, table: Mapping[str, Any], keys: list[str]) -> None:
    for key in table:
        if key not in keys:
            message = f"Unknown key {key!r:.60}. Did you mean {nearest(key.lower()[:60], keys, 1)}?"
            if path and key in ("tool", "fragprobe"):
                message = f"In this file, begin each entry with [[{heading(path, 'check')}]], without {key}."
            elif path and key in (*_CHECK_KEYS, "strict"):
                entry, defaults = heading(path, "check"), heading(path, "defaults")
                message = f"{key} belongs in an entry, under [[{entry}]], or under [{defaults}]."
            raise BadInput(f"{path}: {message}" if path else message)
