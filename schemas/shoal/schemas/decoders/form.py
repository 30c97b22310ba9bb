"""Form-encoded pairs, as a browser or a CGI script sends them."""

import re
from urllib.parse import parse_qsl

from shoal.schemas import limits
from shoal.schemas.decoders.decoder import Decoder, Document, Refused, add_value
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
        document: Document = {}
        for name, item in pairs:
            if "[" in name:  # tags[]=a is a list, and user[name]=b is user.name
                name = _INDEX.sub("", name).replace("[", ".").replace("]", "")
            add_value(document, name, item)
        return document
