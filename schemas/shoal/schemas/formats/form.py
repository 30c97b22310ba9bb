"""Form-encoded pairs, as a browser or a CGI script sends them."""

import re
from urllib.parse import parse_qsl

from shoal.schemas import limits
from shoal.schemas.formats.decoder import Decoder, Refused, from_pairs
from shoal.schemas.rows import Message

_INDEX = re.compile(r"\[\d*\]")


class FormDecoder(Decoder):
    def parse(self, value: bytes, message: Message) -> object:
        text = self.text(value).strip()
        if "=" not in text:
            raise Refused("the message has no name=value pairs")
        if "?" in text[: text.index("=")]:  # a whole URL
            text = text.partition("?")[2]
        if text.count("&") >= limits.MAX_FIELDS:
            raise Refused(f"the message has more than {limits.MAX_FIELDS} fields", "limit")
        try:
            pairs = parse_qsl(text, True, encoding=self._encoding, errors="strict")
        except ValueError:
            raise Refused(f"the escapes are not {self._encoding} text; set `encoding`") from None
        if "[" in text or "%5" in text:
            pairs = [(_as_path(name), item) for name, item in pairs]
        return from_pairs(pairs)


def _as_path(name: str) -> str:
    """`tags[]` is the list `tags`, and `user[name]` is `user.name`."""
    return _INDEX.sub("", name).replace("[", ".").replace("]", "")
