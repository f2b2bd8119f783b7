"""Work that is too closely tied to this process's memory to be sent to a cluster."""

from collections.abc import Callable, Iterable, Iterator

from app.tasks import Block, Result, Threads


def side_by_side(work: Callable[[Block], Result], blocks: Iterable[Block]) -> Iterator[Result]:
    """Like `map`, on this machine's cores. The caller's thread draws the blocks, so it may use a random generator."""
    return Threads().map(lambda _, block: work(block), None, blocks)
