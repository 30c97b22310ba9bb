"""One `kafka` block for both clients. A setting that either cannot honour is refused."""

import ssl
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from shoal.schemas.errors import UsageError
from shoal.workers.kafka.msk_iam import signed_token

Block = Mapping[str, str | int | float | bool]
_OAUTH = "sasl.oauthbearer."
_IAM, _REGION = "AWS_MSK_IAM", "sasl.aws.region"
_GROUP_DEFAULTS = {
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,
    "max.poll.interval.ms": 300_000,
    # A dead worker's open transaction holds up readers this long, unless a successor ends it.
    "transaction.timeout.ms": 10_000,
}
_CHOICES = {
    "security.protocol": ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"],
    "sasl.mechanism": ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", _IAM],
    "ssl.endpoint.identification.algorithm": ["https", "none"],
    "enable.ssl.certificate.verification": ["true", "false"],
    "compression.type": ["none", "gzip", "snappy", "lz4", "zstd"],
    _OAUTH + "method": ["oidc"],
}
_PASSWORD = ["sasl.username", "sasl.password"]
_CLIENT_CREDENTIALS = [
    _OAUTH + name for name in ("method", "token.endpoint.url", "client.id", "client.secret")
]
_KNOWN = [
    *_GROUP_DEFAULTS,
    *_CHOICES,
    *_PASSWORD,
    *_CLIENT_CREDENTIALS,
    _OAUTH + "scope",
    _OAUTH + "extensions",
    _REGION,
    "bootstrap.servers",
    "client.id",
    "client.rack",
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.certificate.location",
    "ssl.key.location",
    "ssl.key.password",
]
_SYNONYMS = {"sasl.mechanisms": "sasl.mechanism", "compression.codec": "compression.type"}


def client_settings(block: Block) -> dict[str, Any]:
    """The block, checked and with its defaults. No error shows a value."""
    found: dict[str, Any] = {"bootstrap.servers": "localhost:9092", "client.id": "shoal"}
    for written, value in block.items():
        name = _SYNONYMS.get(written, written)
        if name not in _KNOWN:
            close = get_close_matches(name, _KNOWN, 1, 0.8)
            hint = (
                f"Did you mean {close[0]}?" if close else f"Use: {', '.join(sorted(set(_KNOWN)))}."
            )
            raise UsageError(f"kafka.{written}: Shoal's two clients cannot both honour it. {hint}")
        found[name] = _checked(name, str(value))
    _check_security(found)
    return {name: value for name, value in found.items() if name not in _GROUP_DEFAULTS}


def librdkafka_settings(block: Block) -> dict[str, Any]:
    """What every confluent-kafka client starts from."""
    found = client_settings(block)
    if region := found.pop(_REGION, None):
        signed_token(region)  # a client that gets none would wait, and then not say why
        found |= {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": lambda _: signed_token(region)}
    return found


def timing_ms(block: Block, name: str) -> int:
    return int(block.get(name, _GROUP_DEFAULTS[name]))


def member_settings(block: Block) -> dict[str, Any]:
    """The same settings for aiokafka, through which Faust joins the group."""
    from shoal.workers.kafka.tokens import IamTokens, Tokens  # loads aiokafka

    found = client_settings(block)
    protocol = found.get("security.protocol", "PLAINTEXT")
    mechanism = found.get("sasl.mechanism", "PLAIN")
    tokens: object = Tokens(found) if mechanism == "OAUTHBEARER" else None
    if mechanism == _IAM:
        mechanism, tokens = "OAUTHBEARER", IamTokens(found[_REGION])
    return {
        "bootstrap_servers": [
            address.strip().rpartition("://")[2]
            for address in found["bootstrap.servers"].split(",")
        ],
        "client_id": found["client.id"],
        "session_timeout_ms": timing_ms(block, "session.timeout.ms"),
        "heartbeat_interval_ms": timing_ms(block, "heartbeat.interval.ms"),
        "max_poll_interval_ms": timing_ms(block, "max.poll.interval.ms"),
        "security_protocol": protocol,
        "ssl_context": _tls_context(found) if protocol.endswith("SSL") else None,
        "sasl_mechanism": mechanism,
        "sasl_plain_username": found.get("sasl.username"),
        "sasl_plain_password": found.get("sasl.password"),
        "sasl_oauth_token_provider": tokens,
    }


def _checked(name: str, value: str) -> str:
    if name in _GROUP_DEFAULTS and not (value.isdecimal() and int(value)):
        raise UsageError(f"kafka.{name}: must be a whole number of milliseconds")
    if name not in _CHOICES:
        return value
    for choice in _CHOICES[name]:
        if choice.lower() == value.lower():
            return choice
    raise UsageError(f"kafka.{name}: must be one of {', '.join(_CHOICES[name])}")


def _check_security(found: dict[str, Any]) -> None:
    protocol = found.get("security.protocol", "PLAINTEXT")
    by_mechanism = {"OAUTHBEARER": _CLIENT_CREDENTIALS, _IAM: [_REGION]}
    needed = by_mechanism.get(found.get("sasl.mechanism", ""), _PASSWORD)
    allowed = ("sasl.mechanism", *needed, *([_OAUTH] if needed is _CLIENT_CREDENTIALS else []))
    for name in found:
        for word in ("ssl", "sasl"):
            if word in name.split(".") and word.upper() not in protocol:
                raise UsageError(f"kafka.{name}: needs a security.protocol with {word.upper()}")
        if "sasl.mechanism" in found and name.startswith("sasl.") and not name.startswith(allowed):
            raise UsageError(f"kafka.{name}: does not go with this sasl.mechanism")
    if "SASL" in protocol:
        for name in ["sasl.mechanism", *needed]:
            if name not in found:
                raise UsageError(f"kafka.{name}: is needed with {protocol}")
    if found.get(_REGION) == "":
        raise UsageError(f"kafka.{_REGION}: is empty")
    if ("ssl.certificate.location" in found) != ("ssl.key.location" in found):
        raise UsageError("kafka.ssl.certificate.location and kafka.ssl.key.location go together")
    if protocol.endswith("SSL"):
        _tls_context(found)


def _tls_context(found: dict[str, Any]) -> ssl.SSLContext:
    reading = "ssl.ca.pem" if "ssl.ca.pem" in found else "ssl.ca.location"
    try:
        context = ssl.create_default_context(
            cafile=found.get("ssl.ca.location"), cadata=found.get("ssl.ca.pem")
        )
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # trust what librdkafka trusts
        if "ssl.certificate.location" in found:
            reading = "ssl.certificate.location, ssl.key.location or ssl.key.password"
            context.load_cert_chain(
                found["ssl.certificate.location"],
                found["ssl.key.location"],
                found.get("ssl.key.password", ""),
            )
    except OSError as error:
        raise UsageError(f"kafka.{reading}: cannot be loaded: {error.strerror}") from None
    verify = found.get("enable.ssl.certificate.verification") != "false"
    context.check_hostname = verify and found.get("ssl.endpoint.identification.algorithm") != "none"
    context.verify_mode = ssl.CERT_REQUIRED if verify else ssl.CERT_NONE
    return context
