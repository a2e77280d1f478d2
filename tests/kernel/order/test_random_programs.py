"""Random programs of streams, events, copies and host code, against a plain graph of what precedes what."""

import platform
import random
from pathlib import Path

STREAMS = ("0", "a", "b", "c")
"""The legacy default stream, two blocking ones and a non-blocking one."""
SIZE = 192
START = """#include "common.cuh"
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
        lines.append("x = device(), y = pinned();")

    def enqueue(self, stream, also=()):
        implied = {"0": "ab", "a": "0", "b": "0", "c": ""}[stream]
        before = self.streams[stream].union(self.host, also, *(self.streams[each] for each in implied))
        self.streams[stream] = before | {len(self.lines)}
        return self.streams[stream]

    def touch(self, before, kind, name, start, count, step=1, width=1):
        touched = {(name, start + step * number + byte) for number in range(count) for byte in range(width)}
        for line, other_kind, others in self.accesses:
            if line not in before and touched & others and (kind != other_kind or kind == "put"):
                self.racing.add(len(self.lines))
        self.accesses.append((len(self.lines), kind, touched))

    def launch(self, stream):
        kind, name = self.chance.choice(("get", "put", "add")), self.chance.choice("xy")
        width = 4 if kind == "add" else 1
        step, start = width * self.chance.randint(1, 3), width * self.chance.randrange(SIZE // width)
        count = self.chance.randint(1, 40 // width)
        self.lines.append(f"{kind}<<<1, 32, 0, {stream}>>>({name} + {start}, {count}, {step});")
        self.touch(self.enqueue(stream), kind, name, start, count, step, width)

    def copy(self, stream):
        to, origin = self.chance.choice((("x", "y"), ("y", "x"), ("pageable", "x"), ("x", "pageable")))
        start, size, is_blocking = self.chance.randrange(SIZE), self.chance.randint(1, 64), stream == "0"
        call, last = ("cudaMemcpy", "") if is_blocking else ("cudaMemcpyAsync", f", {stream}")
        self.lines.append(f"{call}({to} + {start}, {origin} + {start}, {size}, cudaMemcpyDefault{last});")
        before = self.enqueue(stream)
        for kind, name in (("get", origin), ("put", to)):
            if name != "pageable":
                self.touch(before, kind, name, start, size)
        if is_blocking and origin == "pageable":
            self.host |= before - {len(self.lines)}
        elif is_blocking or to == "pageable":
            self.host |= before

    def fill(self, stream):
        start, size = self.chance.randrange(SIZE), self.chance.randint(1, 64)
        self.lines.append(f"cudaMemsetAsync(x + {start}, 0, {size}, {stream});")
        self.touch(self.enqueue(stream), "put", "x", start, size)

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
        self.touch(self.host, kind, "y", place, 1)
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
