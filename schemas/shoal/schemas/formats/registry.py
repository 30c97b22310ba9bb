"""Schema Registry, through confluent-kafka's client.

Only a registry that is away, or that refuses the credentials, makes `Unavailable`, which is raised
at once: waiting is the caller's job. One that answers other calls, but not for this schema, refuses
the message. All calls but that by GUID are those that Confluent, Karapace and Apicurio share.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from shoal.schemas.errors import Unavailable, UsageError
from shoal.schemas.formats.decoder import Forbidden, Refused
from shoal.schemas.formats.framing import Part, SchemaId
from shoal.schemas.settings.pipeline import SchemaRegistry

if TYPE_CHECKING:
    from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

TIMEOUT_S = 2.0
REFUSAL_KEPT_S = 10.0  # an id that is unknown now may be imported later
MAX_SCHEMAS = 1000
_NOT_FOUND = (40401, 40402, 40403)  # subject, version, schema
_INCOMPATIBLE = 409
_DENIED = (401, 403)
_AWAY = (408, 429, 502, 503, 504)


class SchemaText(NamedTuple):
    text: str
    references: dict[str, str]  # by the name that they are imported as; each after its own


class Registry[T]:
    """Fetches the schemas of one topic's keys or values, and keeps what `build` makes of each."""

    def __init__(
        self,
        settings: SchemaRegistry | None,
        schema_type: str,
        build: Callable[[SchemaText], T],
        topic: str,
        part: Part = "value",
    ) -> None:
        self._client = connect(settings) if settings else None
        self._schema_type, self._subject = schema_type, f"{topic}-{part}"
        self._build = build
        self._built: dict[SchemaId, T] = {}
        self._refused: dict[SchemaId, tuple[float, Refused]] = {}  # until when, and why
        self._subjects: dict[int, list[str]] = {}

    def __bool__(self) -> bool:
        return self._client is not None

    def get(self, schema_id: SchemaId) -> T:
        if (built := self._built.get(schema_id)) is not None:
            return built
        until, why = self._refused.get(schema_id, (0.0, None))
        if why and time.monotonic() < until:
            raise type(why)(why.cause)
        if len(self._refused) >= MAX_SCHEMAS:
            self._refused = {}
        if len(self._built) >= MAX_SCHEMAS:
            self._built, self._subjects = {}, {}
        try:
            built = self._built[schema_id] = self._build(self._fetch(schema_id))
        except Refused as refused:
            cause = f"schema {schema_id}: {refused.cause}"
            self._refused[schema_id] = (time.monotonic() + REFUSAL_KEPT_S, type(refused)(cause))
            raise type(refused)(cause) from None
        return built

    def is_foreign(self, schema_id: int) -> bool:
        """Whether it is registered only for other topics, or for this one's other part."""
        subjects = [subject.rpartition(":")[2] for subject in self._subjects_of(schema_id)]
        return bool(subjects) and all(
            subject.endswith(("-key", "-value"))
            and not f".{self._subject}".endswith(f".{subject}")  # a mirror's topic has a prefix
            for subject in subjects
        )

    def _fetch(self, schema_id: SchemaId) -> SchemaText:
        if self._client is None:
            raise Refused("reading it needs a `schema_registry` block")
        client, context = self._client, ""
        if not isinstance(schema_id, int):
            schema = _ask(client, partial(client.get_schema_by_guid, str(schema_id)), 404)
        elif schema_id >= 2**31:
            raise Refused("Schema Registry has no such schema")
        else:
            try:  # the subject says in which context to look
                schema = _ask(client, partial(client.get_schema, schema_id, self._subject))
            except Refused:  # subjects may be named after records
                schema = _ask(client, partial(client.get_schema, schema_id))
            if schema.references:
                context = "".join(next(iter(self._subjects_of(schema_id)), "").rpartition(":")[:2])
        if (found := schema.schema_type or "AVRO") != self._schema_type:
            raise Refused(f"it is {found}, not {self._schema_type}; check the source's `format`")
        references: dict[str, str] = {}
        _add_references(client, schema, context, references, set())
        return SchemaText(schema.schema_str or "", references)

    def _subjects_of(self, schema_id: int) -> list[str]:
        """Empty if the registry does not say."""
        if schema_id not in self._subjects and (client := self._client):
            versions = []
            with suppress(Refused):
                ask = partial(client.get_schema_versions, schema_id, self._subject)
                versions = _ask(client, ask, 404)
            self._subjects[schema_id] = [version.subject or "" for version in versions]
        return self._subjects.get(schema_id, [])


def register(client: SchemaRegistryClient, subject: str, avro_schema: str) -> int:
    """Gives the schema's id. Where it is there already, that needs no right to write."""
    from confluent_kafka.schema_registry import Schema

    schema = Schema(avro_schema, "AVRO")
    with suppress(Refused, _Odd):
        if known := _answer(partial(client.lookup_schema, subject, schema), 404).schema_id:
            return known
    try:
        return _answer(partial(client.register_schema, subject, schema), 0)
    except (Refused, _Odd) as error:
        advice = _advice(status := getattr(error, "status", None))
        if status == _INCOMPATIBLE:
            advice = (
                "the schema is not compatible with the one before, as after a field's kind has "
                "changed. Give the model a new name, which keeps its state and has new topics"
            )
        raise UsageError(f"output.format: cannot register {subject}. {error}; {advice}") from None


def _add_references(
    client: SchemaRegistryClient,
    schema: Schema,
    context: str,
    texts: dict[str, str],
    seen: set[str],
) -> None:
    for reference in schema.references or ():
        name, subject = reference.name or "", reference.subject or ""
        if name not in seen:
            seen.add(name)
            subject = subject if subject.startswith(":") else context + subject
            ask = partial(client.get_version, subject, reference.version or "latest", True)
            inner = _ask(client, ask).schema
            _add_references(client, inner, context, texts, seen)
            texts[name] = inner.schema_str or ""


def _ask[A](client: SchemaRegistryClient, call: Callable[[], A], missing: int = 0) -> A:
    """`missing` is the status that a registry gives if it lacks the call."""
    with suppress(_Odd):
        return _answer(call, missing)
    try:
        _answer(client.get_schema_types, 0)
    except (_Odd, Refused) as error:
        raise Unavailable(f"{error}; {_advice(getattr(error, 'status', None))}") from None
    try:
        return _answer(call, missing)
    except _Odd as odd:
        refusal = Forbidden if odd.status in _DENIED else Refused
        raise refusal(f"{odd} for this schema alone") from None


def _advice(status: int | None) -> str:
    hint = "credentials" if status in _DENIED else "url"
    return f"if this lasts, check the {hint} in `schema_registry`"


class _Odd(Exception):
    """An answer that may be about the schema, or about the registry."""

    def __init__(self, status: int | None = None) -> None:
        answer = f"answered HTTP {status}" if status else "gave an answer that cannot be read"
        super().__init__(f"Schema Registry {answer}")
        self.status = status


def _answer[A](call: Callable[[], A], missing: int) -> A:
    from confluent_kafka.schema_registry.error import SchemaRegistryError

    try:
        return call()
    except SchemaRegistryError as error:
        status = error.http_status_code
        if error.error_code in _NOT_FOUND or status == missing:
            raise Refused("Schema Registry has no such schema, or lacks one it names") from None
        if status not in _AWAY:
            raise _Odd(status) from None
        raise Unavailable(f"Schema Registry answered HTTP {status}; {_advice(status)}") from None
    except LookupError, ValueError, TypeError, AttributeError:
        raise _Odd from None
    except Exception as error:  # the HTTP library's own, whose text may hold the URL's password
        raise Unavailable(
            f"Schema Registry cannot be reached ({type(error).__name__}); {_advice(None)}"
        ) from None


def connect(settings: SchemaRegistry) -> SchemaRegistryClient:
    from confluent_kafka.schema_registry import SchemaRegistryClient

    options: dict[str, object] = {
        "url": settings.url,
        "timeout": TIMEOUT_S,
        "max.retries": 0,
        "ssl.ca.location": settings.ca_file,
        "ssl.certificate.location": settings.certificate_file,
        "ssl.key.location": settings.key_file,
    }
    if settings.username:
        options["basic.auth.user.info"] = f"{settings.username}:{settings.password}"
    if settings.token:
        options |= {
            "bearer.auth.credentials.source": "STATIC_TOKEN",
            "bearer.auth.token": settings.token,
            "bearer.auth.logical.cluster": settings.logical_cluster,
            "bearer.auth.identity.pool.id": settings.identity_pool,
        }
    try:
        return SchemaRegistryClient(options)
    except ValueError, OSError:
        raise UsageError(
            "schema_registry: cannot be used; check that its certificate and key files exist and "
            "are PEM, and that a password is not given both here and in the url"
        ) from None
