"""How the lender's own words and column names are compared."""

import re
import unicodedata
import zlib

NO_WORD = 0


def plain_word(text: str) -> str:
    """`P2P`, `p2p` and `P2P ` are one word."""
    return " ".join(unicodedata.normalize("NFC", text).lower().split())


def column_name(header: str) -> str:
    """`Due Date`, `DueDate` and `due-date` are all `due_date`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)
    return re.sub(r"[\s_.\-]+", "_", plain_word(spaced)).strip("_")


def word_code(word: str | None) -> int:
    """The number that stands for a plain word in kernels. Packed histories store it, so it never changes."""
    return (zlib.crc32(word.encode()) or 1) if word else NO_WORD
