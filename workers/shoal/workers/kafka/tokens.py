"""OAUTHBEARER tokens for aiokafka."""

import asyncio
import base64
import json
from typing import Any
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from aiokafka.abc import AbstractTokenProvider

from shoal.schemas.errors import UsageError
from shoal.workers.kafka.msk_iam import signed_token


class IamTokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, region: str) -> None:
        self._region = region

    async def token(self) -> str:
        try:
            return (await asyncio.to_thread(signed_token, self._region))[0]
        except UsageError as error:
            raise OSError(str(error)) from None  # aiokafka then tries again


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """OAuth's client-credentials grant, which librdkafka has built in."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._oauth = {k.removeprefix("sasl.oauthbearer."): v for k, v in settings.items()}

    async def token(self) -> str:
        return await asyncio.to_thread(self._fetch)

    def extensions(self) -> dict[str, str]:
        pairs = self._oauth.get("extensions", "").split(",")
        return dict(pair.strip().split("=", 1) for pair in pairs if "=" in pair)

    def _fetch(self) -> str:
        form = {"grant_type": "client_credentials"}
        if "scope" in self._oauth:
            form["scope"] = self._oauth["scope"]
        login = base64.b64encode(
            f"{self._oauth['client.id']}:{self._oauth['client.secret']}".encode()
        )
        request = Request(self._oauth["token.endpoint.url"], urlencode(form).encode())
        request.add_unredirected_header("Authorization", f"Basic {login.decode()}")
        with urlopen(request, timeout=10) as reply:
            return str(json.load(reply)["access_token"])
