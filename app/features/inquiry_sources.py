"""Where applications go: one type of institution, a roll-up of types, or any institution at all."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from app.history.words import word_code
from app.kernels import Flags, Ints, inline


class Source(NamedTuple):
    kind: Literal["type", "group", "any"]
    word: str
    types: tuple[str, ...]  # empty for "any", which also takes the types that training never met

    @property
    def name(self) -> str:
        return "any" if self.kind == "any" else f"{self.kind}={self.word}"

    @property
    def lender(self) -> str:
        """A noun that takes a plural s."""
        if self.kind == "any":
            return "lender"
        return self.word if self.word.rpartition(" ")[2] in ("lender", "bank", "institution") else f"{self.word} lender"

    def covers(self, other: "Source") -> bool:
        return self.kind == "any" or (other.kind != "any" and set(other.types) <= set(self.types))


ANY = Source("any", "", ())


def membership(sources: Sequence[Source]) -> tuple[Ints, Flags]:
    """The sorted codes of the named types, and the sources of each. The last row is for every other type."""
    codes = sorted({word_code(word) for source in sources for word in source.types})
    members = np.zeros((len(codes) + 1, len(sources)), np.bool_)
    for column, source in enumerate(sources):
        members[:, column] = source.kind == "any"
        members[np.searchsorted(codes, [word_code(word) for word in source.types]), column] = True
    return np.array(codes, np.uint32), members


@inline
def type_row(codes: Ints, code: int) -> int:
    """A type's row in `membership`."""
    for row in range(len(codes)):
        if codes[row] == code:
            return row
    return len(codes)
