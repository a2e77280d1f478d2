"""Keep the conflicts of a piece of work with others, once for each pair of places."""

from fragprobe.machine.c import NULL, Bytes, u64
from fragprobe.machine.core.native import (
    acquire_lock,
    calloc,
    fill_chosen,
    free,
    inlined,
    memcpy,
    release_lock,
    size_of,
)
from fragprobe.machine.records.footprints import (
    LINE_BITS,
    LINES_IN_PAGE,
    MOST_CLASHES,
    PAGE_BITS,
    Clash,
    Mark,
    MarkedPage,
    Overwrite,
    Overwrites,
    Work,
)
from fragprobe.machine.records.program import Region

_PAGE, _LINE = 1 << PAGE_BITS, 1 << LINE_BITS


def add_clash(work: Work, mark: Mark, site: int, is_write: bool, address: int) -> None:
    acquire_lock(work)
    number = 0
    while number < work.clash_count and not _is_between(work.clashes + number, mark, site, is_write):
        number += 1
    clash = work.clashes + number
    if number < MOST_CLASHES and (number == work.clash_count or address < clash.start):
        memcpy(clash.earlier, mark, size_of(Mark))
        clash.site, clash.is_write, clash.start = site, is_write, address
        work.clash_count = max(work.clash_count, number + 1)
    release_lock(work)


@inlined
def _is_between(clash: Clash, mark: Mark, site: int, is_write: bool) -> bool:
    is_same_mark = clash.earlier.author == mark.author and clash.earlier.site == mark.site
    return is_same_mark and clash.site == site and clash.is_write == is_write


def add_overwrite(
    work: Work, region: Region, page: MarkedPage, mark: Mark, site: int, start: int, shift: int, both: u64
) -> None:
    """Before the write, and with the page locked. `both` has a bit for each line if there is a `shift`."""
    if page.overwrites == NULL and not _remember_page(work, region, page, start & -_PAGE):
        return
    overwrite = page.overwrites.first
    while overwrite != NULL and not _is_between(overwrite.clash, mark, site, True):
        overwrite = overwrite.following
    if overwrite == NULL:
        overwrite = Overwrite(calloc(1, size_of(Overwrite)))
        if overwrite == NULL:
            work.is_out_of_memory = True
            return
        memcpy(overwrite.clash.earlier, mark, size_of(Mark))
        overwrite.clash.site, overwrite.clash.is_write = site, True
        overwrite.following = page.overwrites.first
        page.overwrites.first = overwrite
    if shift:
        fill_chosen(overwrite.bytes, both, -1)
    else:
        overwrite.bytes[start >> LINE_BITS & LINES_IN_PAGE - 1] |= both


def _remember_page(work: Work, region: Region, page: MarkedPage, start: int) -> bool:
    """Returns whether there was room."""
    kept = Overwrites(calloc(1, size_of(Overwrites)))
    if kept == NULL:
        work.is_out_of_memory = True
        return False
    kept.page, kept.start, kept.data = page, start, Bytes(int(region.data) + start - region.start)
    least, end = max(start, region.start) - start, min(start + _PAGE, region.end) - start
    memcpy(kept.before + least, kept.data + least, end - least)
    page.overwrites = kept
    acquire_lock(work)
    kept.following = work.overwrites
    work.overwrites = kept
    release_lock(work)
    return True


def judge_overwrites(work: Work) -> None:
    """Once the work has ended."""
    while work.overwrites != NULL:
        kept = work.overwrites
        while kept.first != NULL:
            overwrite = kept.first
            for place in range(_PAGE):
                is_shared = overwrite.bytes[place >> LINE_BITS] >> (place & _LINE - 1) & 1 != 0
                if is_shared and kept.before[place] != kept.data[place]:
                    add_clash(work, overwrite.clash.earlier, overwrite.clash.site, True, kept.start + place)
                    break
            kept.first = overwrite.following
            free(overwrite)
        work.overwrites = kept.following
        kept.page.overwrites = Overwrites(NULL)
        free(kept)
