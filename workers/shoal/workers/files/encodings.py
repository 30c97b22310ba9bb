"""Text in any usual encoding, as UTF-8. Valid UTF-8 is never taken for anything else."""

import codecs
import logging
import re
from collections.abc import Iterator
from itertools import chain

from shoal.schemas.errors import UsageError

log = logging.getLogger("shoal")
_UNICODE = ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
_WINDOWS = ["cp874", "cp932", "gb18030", "cp949", "big5", *(f"cp{n}" for n in range(1250, 1258))]
_WESTERN = "cp1252"  # the commonest, so it wins a tie
_LEAST_CONFIDENCE = 0.03  # up to here, Western names such as Hélène fit other pages as well
_CELL = re.compile(rb'[^\r\n,;\t"]+')
_WORD = re.compile(rb"[\x80-\xff]{2}|(?![A-Za-z]{3})[A-Za-z\x80-\xff]{3}")
_WIDE = re.compile(rb"\xff\xfe|\xfe\xff|[^\n\0]*+\n?\0")  # a zero on a later line is only padding
_EXAMPLE_BYTES = 40  # a name or two, by which to check a guess


def as_utf8(blocks: Iterator[bytes], given: str | None, path: str) -> Iterator[bytes]:
    """The first block that is not ASCII decides, however late it comes."""
    for block in blocks:
        if _is_ascii(block, given):
            yield block
            continue
        block += next(blocks, b"")  # what decides may be at its very end
        encoding = encoding_of(block, given)
        if encoding == "utf-8":  # left unchecked, so that a bad byte spoils only its own line
            yield from chain([block.removeprefix(codecs.BOM_UTF8)], blocks)
            return
        if is_guess := not given and not encoding.startswith("utf"):
            example = _telling_cells(block)[:_EXAMPLE_BYTES].decode(encoding, "ignore")
            log.warning(
                "%s: it is not UTF-8, and is read as %s%s. If that is wrong, name its encoding.",
                *(path, encoding, example and f", giving {example!r}"),
            )
        decode = codecs.getincrementaldecoder(encoding)().decode
        for part in chain([block], blocks):
            if is_guess and _is_utf8(part):
                raise UsageError(f"it mixes {encoding} and UTF-8; save it all as UTF-8")
            yield decode(part).removeprefix("\ufeff").encode()
        yield decode(b"", True).encode()


def encoding_of(block: bytes, given: str | None) -> str:
    is_wide = bool(_WIDE.match(block))
    if _is_ascii(block, given) or _is_utf8(block, strictly=is_wide or bool(given)):
        return "utf-8"
    if given and not is_wide:
        return codecs.lookup(given).name
    import chardet

    sample, usual = (block, given or "utf-8") if is_wide else (_telling_cells(block), _WESTERN)
    among = _UNICODE if is_wide else _WINDOWS
    best = chardet.detect(sample or b" ", include_encodings=among, no_match_encoding=None)
    is_latin = 2 * len(sample.decode("ascii", "ignore")) > len(sample)
    found = ((best["confidence"] > _LEAST_CONFIDENCE or not is_latin) and best["encoding"]) or usual
    is_tie = sample.decode(found, "replace") == sample.decode(usual, "replace")
    return codecs.lookup(usual if is_tie else found).name


def _is_ascii(block: bytes, given: str | None) -> bool:
    """UTF-16 has zeros among its ASCII, and ISO 2022 has escapes."""
    is_wide = b"\0" in block and _WIDE.match(block)
    return block.isascii() and not is_wide and not (given and b"\x1b" in block)


def _is_utf8(block: bytes, strictly: bool = False) -> bool:
    """Whether most of its bytes beyond ASCII are, or `strictly` all. The last may be cut off."""
    text, used = codecs.utf_8_decode(block, "ignore")
    valid = len(text.encode())
    good, bad = valid - len(text.encode("ascii", "ignore")), used - valid
    return good > 0 and bad <= (0 if strictly else good)


def _telling_cells(block: bytes) -> bytes:
    """Cells in ASCII would drown the others, and a `£` or `°C` fits any language."""
    return b" ".join(c for c in _CELL.findall(block) if not c.isascii() and _WORD.search(c))
