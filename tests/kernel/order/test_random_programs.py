"""Random programs of streams, events, copies and host code, against a plain graph of what precedes what."""

import platform
import random
from pathlib import Path

STREAMS = ("0", "a", "b", "c")
"""The legacy default stream, two blocking ones and a non-blocking one."""
SIZE = 192
START = """#include <cstring>
#include "common.cuh"
volatile char sink;
char pageable[256];
int main() {
cudaStream_t a = blocking(), b = blocking(), c;
cudaStreamCreateWithFlags(&c, cudaStreamNonBlocking);
cudaEvent_t events[] = {event(), event()};
char *x, *y;"""


class Case:
    """Each piece of work is the set of itself and all that precedes it. x is on the device, y pinned."""

    def __init__(self, chance, lines):
        self.chance, self.lines, self.racing = chance, lines, set()
        self.host, self.events = set(), [set(), set()]
        self.streams = {each: set() for each in STREAMS}
        self.accesses = []
        self.values = {name: bytearray(2 * SIZE) for name in ("x", "y", "pageable")}
        lines.append("x = device(), y = pinned(), memset(pageable, 0, sizeof pageable);")

    def enqueue(self, stream, also=()):
        implied = {"0": "ab", "a": "0", "b": "0", "c": ""}[stream]
        before = self.streams[stream].union(self.host, also, *(self.streams[each] for each in implied))
        self.streams[stream] = before | {len(self.lines)}
        return self.streams[stream]

    def touch(self, before, kind, name, places, values=None):
        """Only with its `values` can a write be harmless."""
        changed = {at for at, new in zip(places, values or (), strict=False) if self.values[name][at] != new}
        for line, other_kind, other_name, others in self.accesses:
            both = others & (changed if values and kind == other_kind == "put" else set(places))
            if line not in before and name == other_name and both and (kind != other_kind or kind == "put"):
                self.racing.add(len(self.lines))
        self.accesses.append((len(self.lines), kind, name, set(places)))
        for at, new in zip(places, values or (), strict=False):
            self.values[name][at] = new

    def launch(self, stream):
        kind, name = self.chance.choice(("get", "put", "add")), self.chance.choice("xy")
        width, value = 4 if kind == "add" else 1, self.chance.randrange(3)
        step, start = width * self.chance.randint(1, 3), width * self.chance.randrange(SIZE // width)
        count, last = self.chance.randint(1, 40 // width), f", {value}" * (kind == "put")
        self.lines.append(f"{kind}<<<1, 32, 0, {stream}>>>({name} + {start}, {count}, {step}{last});")
        places = [start + step * number + byte for number in range(count) for byte in range(width)]
        sums = [self.values[name][at] + (at % 4 == 0) for at in places]
        self.touch(self.enqueue(stream), kind, name, places, {"put": [value] * count, "add": sums}.get(kind))

    def copy(self, stream):
        to, origin = self.chance.choice((("x", "y"), ("y", "x"), ("pageable", "x"), ("x", "pageable")))
        start, size, is_blocking = self.chance.randrange(SIZE), self.chance.randint(1, 64), stream == "0"
        call, last = ("cudaMemcpy", "") if is_blocking else ("cudaMemcpyAsync", f", {stream}")
        self.lines.append(f"{call}({to} + {start}, {origin} + {start}, {size}, cudaMemcpyDefault{last});")
        before = self.enqueue(stream)
        self.touch(before, "get", origin, range(start, start + size))
        self.touch(before, "put", to, range(start, start + size), self.values[origin][start : start + size])
        self.accesses = [each for each in self.accesses if each[2] != "pageable"]
        if is_blocking and origin == "pageable":
            self.host |= before - {len(self.lines)}
        elif is_blocking or to == "pageable":
            self.host |= before

    def fill(self, stream):
        start, size = self.chance.randrange(SIZE), self.chance.randint(1, 64)
        self.lines.append(f"cudaMemsetAsync(x + {start}, 0, {size}, {stream});")
        self.touch(self.enqueue(stream), "put", "x", range(start, start + size), bytes(size))

    def order(self, stream):
        number, choice = self.chance.randrange(2), self.chance.randrange(6)
        if choice < 2:
            self.lines.append(f"cudaEventRecord(events[{number}], {stream});")
            self.events[number] = self.enqueue(stream)
        elif choice < 4:
            self.lines.append(f"cudaStreamWaitEvent({stream}, events[{number}]);")
            self.enqueue(stream, self.events[number])
        elif choice == 4:
            self.lines.append(f"cudaEventSynchronize(events[{number}]);")
            self.host |= self.events[number]
        else:
            self.lines.append(f"cudaStreamSynchronize({stream});")
            self.host |= self.enqueue(stream)

    def use_on_host(self, _):
        place, kind = self.chance.randrange(SIZE), self.chance.choice(("get", "put"))
        self.lines.append(f"sink = y[{place}];" if kind == "get" else f"y[{place}] = 1;")
        self.touch(self.host, kind, "y", [place])
        self.values["y"][place] = self.values["y"][place] if kind == "get" else 1
        self.host.add(len(self.lines))


def test_the_races_are_those_that_a_plain_oracle_finds(report_of, tmp_path):
    chance, lines, expected = random.Random(21), START.splitlines(), set()
    for _ in range(40):
        case = Case(chance, lines)
        steps = [*[case.launch, case.order] * 3, case.copy, case.fill]
        steps += [case.use_on_host] * 2 * (platform.machine() == "x86_64")
        for step in chance.choices(steps, k=24):
            step(chance.choice(STREAMS))
            if step == case.use_on_host and len(lines) in case.racing:  # after which the host is not watched
                break
        expected |= case.racing
    (source := tmp_path / "random.cu").write_text("\n".join([*lines, "}"]))
    found = set()
    for finding in report_of(source, "-I", Path(__file__).parent)["findings"]:
        later = [site for site in finding["sites"] if not site["role"].startswith("earlier")]
        assert finding["kind"] == "race"
        found.add(later[-1]["stack"][-1]["line"])
    assert found == expected and 30 < len(found) < len(lines) / 4
