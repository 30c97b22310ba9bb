"""Schema Registry, through confluent-kafka's client.

Only the registry's own word that a schema does not exist refuses a message. Any other failure is
`Unavailable`, raised at once: waiting is the caller's job.
"""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from shoal.schemas.errors import Unavailable, UsageError
from shoal.schemas.formats.decoder import Refused
from shoal.schemas.formats.framing import SchemaId
from shoal.schemas.settings.pipeline import SchemaRegistry

if TYPE_CHECKING:
    from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

TIMEOUT_S = 2.0
REFUSAL_KEPT_S = 10.0  # an id that is unknown now may be imported later
MAX_SCHEMAS = 1000
_NOT_FOUND = (40401, 40402, 40403)  # subject, version, schema


class SchemaText(NamedTuple):
    text: str
    references: dict[str, str]  # by the name that they are imported as; each after its own


class Registry[T]:
    """Fetches schemas of one type, and keeps what `build` makes of each."""

    def __init__(
        self, settings: SchemaRegistry | None, schema_type: str, build: Callable[[SchemaText], T]
    ) -> None:
        self._client = _connect(settings) if settings else None
        self._schema_type = schema_type
        self._format = "serialized" if schema_type == "PROTOBUF" else None
        self._build = build
        self._built: dict[SchemaId, T] = {}
        self._refused: dict[SchemaId, tuple[float, str]] = {}  # until when, and why

    def __bool__(self) -> bool:
        return self._client is not None

    def get(self, schema_id: SchemaId) -> T:
        if (built := self._built.get(schema_id)) is not None:
            return built
        until, cause = self._refused.get(schema_id, (0.0, ""))
        if time.monotonic() < until:
            raise Refused(cause)
        if len(self._built) + len(self._refused) >= MAX_SCHEMAS:
            self._built, self._refused = {}, {}
        try:
            built = self._built[schema_id] = self._build(self._fetch(schema_id))
        except Refused as refused:
            cause = f"schema {schema_id}: {refused.cause}"
            self._refused[schema_id] = (time.monotonic() + REFUSAL_KEPT_S, cause)
            raise Refused(cause) from None
        return built

    def _fetch(self, schema_id: SchemaId) -> SchemaText:
        from confluent_kafka.schema_registry.error import SchemaRegistryError

        client = self._client
        if client is None:
            raise Refused("reading it needs a `schema_registry` block")
        references: dict[str, str] = {}
        try:
            if isinstance(schema_id, int):
                if schema_id >= 2**31:
                    raise Refused("Schema Registry has no such schema")
                schema = client.get_schema(schema_id, fmt=self._format)
            else:
                schema = client.get_schema_by_guid(str(schema_id), fmt=self._format)
            if (found := schema.schema_type or "AVRO") != self._schema_type:
                raise Refused(
                    f"it is {found}, not {self._schema_type}; check the source's `format`"
                )
            self._add_references(client, schema, references, set())
        except Refused:
            raise
        except SchemaRegistryError as error:
            if error.error_code in _NOT_FOUND:
                raise Refused("Schema Registry has no such schema, or lacks one it names") from None
            hint = "credentials" if error.http_status_code in (401, 403) else "url"
            raise Unavailable(
                f"Schema Registry answered HTTP {error.http_status_code}; "
                f"if this lasts, check the {hint} in `schema_registry`"
            ) from None
        except Exception as error:  # the HTTP library's own, whose text may hold the URL's password
            raise Unavailable(
                f"Schema Registry cannot be reached ({type(error).__name__})"
            ) from None
        return SchemaText(schema.schema_str or "", references)

    def _add_references(
        self,
        client: SchemaRegistryClient,
        schema: Schema,
        texts: dict[str, str],
        seen: set[str],
    ) -> None:
        for reference in schema.references or ():
            name = reference.name or ""
            if name not in seen:
                seen.add(name)
                inner = client.get_version(
                    reference.subject or "", reference.version or "latest", True, self._format
                ).schema
                self._add_references(client, inner, texts, seen)
                texts[name] = inner.schema_str or ""


def _connect(settings: SchemaRegistry) -> SchemaRegistryClient:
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
