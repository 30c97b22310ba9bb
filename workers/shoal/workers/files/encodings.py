"""Text in any usual encoding, as UTF-8."""

import codecs
import logging
import re
from collections.abc import Iterator
from itertools import chain

from shoal.schemas.errors import UsageError

log = logging.getLogger("shoal")
# One page for Latin letters, as its `£` and `è` would pass for letters of the others.
_USUAL = [
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5"),
]
_EXAMPLE = re.compile(r"[^\0-\x7f].{0,30}")  # by which to check a guess


def encoding_of(block: bytes, given: str | None) -> str:
    if given or _is_ascii(block) or _has_utf8(block):
        return codecs.lookup(given or "utf-8").name
    import chardet

    found = chardet.detect(block, max_bytes=len(block), include_encodings=_USUAL)
    return codecs.lookup(found["encoding"] or "utf-8").name


def as_utf8(blocks: Iterator[bytes], given: str | None, path: str) -> Iterator[bytes]:
    """The first block that is not ASCII decides, however late it comes."""
    for block in blocks:
        if not given and _is_ascii(block):
            yield block
            continue
        block += next(blocks, b"")  # what decides may be at its very end
        if (encoding := encoding_of(block, given)) == "utf-8":  # a bad byte spoils only its line
            yield from chain([block.removeprefix(codecs.BOM_UTF8)], blocks)
            return
        if is_guess := not given and not encoding.startswith("utf"):
            example = _EXAMPLE.search(block.decode(encoding, "replace"))
            log.warning(
                "%s: it is read as %s, giving %r. If that is wrong, name its encoding.",
                *(path, encoding, example and example[0]),
            )
        decode = codecs.getincrementaldecoder(encoding)().decode
        for part in chain([block], blocks):
            if is_guess and _has_utf8(part):
                raise UsageError(f"it mixes {encoding} and UTF-8; save it all as UTF-8")
            yield decode(part).removeprefix("\ufeff").encode()
        yield decode(b"", True).encode()


def _is_ascii(block: bytes) -> bool:
    return block.isascii() and b"\0" not in block  # UTF-16 has zeros


def _has_utf8(block: bytes) -> bool:
    """Whether most of its bytes beyond ASCII are. A few bad ones must not make it a code page."""
    text, used = codecs.utf_8_decode(block, "ignore")
    valid = len(text.encode())
    good, bad = valid - len(text.encode("ascii", "ignore")), used - valid
    return good >= max(bad, 1) and not block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
