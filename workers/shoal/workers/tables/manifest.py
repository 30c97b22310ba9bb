"""What the ledger knows of each model, and what a run does about a file that differs from it."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import msgspec

from shoal.engine.kinds import kind_of
from shoal.schemas.errors import UsageError
from shoal.schemas.settings.base import Quantity
from shoal.schemas.settings.model import ModelSettings
from shoal.schemas.settings.pipeline import Pipeline
from shoal.schemas.values.names import suggest
from shoal.schemas.values.text import as_text
from shoal.workers.steps.parcels import FORMAT

Plain = dict[str, Any]
_NEVER_STORED = ("type", "was", "fill", "aliases")  # these leave no mark on a model's state


class Manifest(msgspec.Struct):
    """A model goes by its home, the name that it began with, except in `routes`."""

    format: int = FORMAT
    fingerprints: dict[str, Plain] = {}  # the first settings of each that has state, removed or not
    routes: dict[str, list[str]] = {}  # each current model's topics
    settings: dict[str, Plain] = {}  # those of its last run
    names: dict[str, list[str]] = {}  # all that it has had, if it was renamed; its own is last
    fills: dict[str, dict[str, int]] = {}  # by topic, when it was last told to read the history
    unique: dict[str, bool] = {}  # by source
    begun_ms: int = 0  # tells this ledger from one before a reset, where topics have no ids

    def name_of(self, home: str) -> str:
        return self.names.get(home, [home])[-1]

    def last_settings(self, home: str) -> Plain:
        return self.settings.get(home) or self.fingerprints[home]

    def copy(self) -> Manifest:
        return msgspec.json.decode(msgspec.json.encode(self), type=Manifest)

    def without(self, home: str) -> Manifest:
        rest = self.copy()
        rest.routes.pop(self.name_of(home), None)
        for by_home in (rest.fingerprints, rest.settings, rest.names, rest.fills):
            by_home.pop(home, None)
        return rest


def _plain(settings: ModelSettings) -> Plain:
    plain: Plain = msgspec.json.decode(msgspec.json.encode(settings, enc_hook=int))
    return plain


def _settings_from(plain: Plain, type: type[ModelSettings]) -> ModelSettings:
    return msgspec.convert(plain, type, dec_hook=lambda quantity, number: quantity(number))


def _as_written(value: object) -> str:
    """As the pipeline file has it, without what is left at its default."""
    if isinstance(value, msgspec.Struct):
        given = {
            f.name: getattr(value, f.name)
            for f in msgspec.structs.fields(value)
            if getattr(value, f.name) != f.default
        }
        return _as_written(given.get("duration", given) if len(given) == 1 else given)
    if value is None or value in ({}, []):
        return "none"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_as_written(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_written, value))}]"
    return value.written() if isinstance(value, Quantity) else as_text(value)


def _reset_of(model: str) -> str:
    return f"`shoal reset PIPELINE --model {model} --yes`"


class _Change(NamedTuple):
    key: str
    text: str  # such as `6h to 3h`
    effect: str | None  # None if it is refused


class Plan:
    """Raises where the stored state cannot follow the file. `read` are the topics read so far."""

    def __init__(
        self, pipeline: Pipeline, stored: Manifest, read: Collection[str], now_ms: int
    ) -> None:
        self._pipeline, self._stored, self._read, self._now_ms = pipeline, stored, read, now_ms
        models, sources = pipeline.models, pipeline.sources.values()
        routes = {name: sorted({s.topic for s in sources if name in s.models}) for name in models}
        unique = {name: source.unique for name, source in pipeline.sources.items()}
        self.manifest = msgspec.structs.replace(
            stored.copy(), routes=routes, unique=unique, begun_ms=stored.begun_ms or now_ms
        )
        self.homes = self._find_homes()
        self.former_names: dict[str, str] = {}  # of the models that are renamed now
        self.notes = [note for name in models for note in self._follow(name)]
        self.notes += (
            f"models.{name}: removed. Its state stays until {_reset_of(name)}"
            for name in map(
                stored.name_of, sorted(stored.fingerprints.keys() - self.homes.values())
            )
        )
        self.notes += (
            f"sources.{name}.unique: {_as_written(not now)} to {_as_written(now)}; "
            "its entity models decide their records again"
            for name, now in unique.items()
            if stored.unique.get(name, now) != now
        )
        self.notes += (
            f"sources.{name}: removed. Its records stay, and no other name updates or deletes them"
            for name in sorted(stored.unique.keys() - unique.keys())
        )

    def first_settings(self) -> dict[str, ModelSettings]:
        return {
            name: _settings_from(self.manifest.fingerprints[self.homes[name]], type(settings))
            for name, settings in self._pipeline.models.items()
        }

    def _find_homes(self) -> dict[str, str]:
        stored, models = self._stored, self._pipeline.models
        known = {home: home for home in stored.fingerprints}
        known |= {stored.name_of(home): home for home in stored.fingerprints}
        homes = {n: known.get(s.was or n, s.was or n) for n, s in models.items()}
        dropped = [known[n] for n in stored.routes if n in known and known[n] not in homes.values()]
        new = [name for name in models if name not in known and not models[name].was]
        for name, was in ((n, s.was) for n, s in models.items() if s.was not in (None, n, *known)):
            if name in known or dropped:  # else there has been a reset, and nothing is left behind
                raise UsageError(
                    f"models.{name}.was: no such model has run; {suggest(was or '', known)}"
                )
        pairs = [(name, home) for name in new for home in dropped if self._may_be(name, home)]
        for candidates in ([pair for pair in pairs if not any(self._changes(*pair))], pairs):
            for name, home in candidates:
                is_clear = sum(name == n or home == h for n, h in candidates) == 1
                if is_clear and homes[name] == name and home not in homes.values():
                    homes[name] = home
        for name, home in homes.items():
            if others := [other for other in homes if other != name and homes[other] == home]:
                raise UsageError(
                    f"models.{name}: it and {others[0]} would share the state of {home}. "
                    "Give the newer one a name that no model has had."
                )
        return homes

    def _may_be(self, name: str, home: str) -> bool:
        """Whether a new model is like one that the last run had, under another name."""
        has_its_topics = (
            self.manifest.routes[name] == self._stored.routes[self._stored.name_of(home)]
        )
        return has_its_topics and all(change.effect for change in self._changes(name, home))

    def _changes(self, name: str, home: str) -> Iterator[_Change]:
        now, plain = self._pipeline.models[name], self._stored.last_settings(home)
        if plain["type"] != now.type_name():
            yield _Change("type", f"{plain['type']} to {now.type_name()}", None)
            return
        before, kind = _settings_from(plain, type(now)), kind_of(self._pipeline, name)
        for key in now.__struct_fields__:
            old, new = getattr(before, key), getattr(now, key)
            if old != new and key not in _NEVER_STORED:
                text = f"{_as_written(old)} to {_as_written(new)}"
                yield _Change(key, text, kind.effect_of_change(key, before))

    def _follow(self, name: str) -> Iterator[str]:
        """Records a model in the new manifest, and says what will become of it."""
        stored, manifest, home = self._stored, self.manifest, self.homes[name]
        settings, has_state = self._pipeline.models[name], home in stored.fingerprints
        manifest.fingerprints.setdefault(home, _plain(settings))
        manifest.settings[home] = _plain(settings) | {"was": None}
        if name != (former := stored.name_of(home)):
            manifest.names[home] = [*(n for n in stored.names.get(home, [home]) if n != name), name]
        if not has_state:
            yield from [f"models.{name}: new, and starts empty"] * bool(stored.fingerprints)
        elif name != former:
            self.former_names[name] = former
            yield (
                f"models.{name}: renamed from {former}, whose state it keeps. "
                f"{_reset_of(former)} deletes the old topics"
            )
        for key, text, effect in self._changes(name, home) if has_state else ():
            if not effect:
                raise UsageError(
                    f"models.{name}.{key}: {text}. The stored state cannot follow that. Set it "
                    "back, give the model a new name, or start over with `shoal reset`."
                )
            yield f"models.{name}.{key}: {text}; {effect}"
        yield from self._fill(name, has_state)

    def _fill(self, name: str, has_state: bool) -> Iterator[str]:
        stored, home, settings = self._stored, self.homes[name], self._pipeline.models[name]
        topics = [topic for topic in self.manifest.routes[name] if topic in self._read]
        had = stored.routes.get(stored.name_of(home), ()) if has_state else ()
        missed, fills = [topic for topic in topics if topic not in had], settings.fill
        if has_state and fills and kind_of(self._pipeline, name).takes_rows_twice:
            before = _settings_from(stored.last_settings(home), type(settings))
            old, new = set(before.fields_read), set(settings.fields_read)
            if not before.fill or (old and (not new or new - old)):
                missed = topics
        elif has_state and fills:
            fills = False
            if not stored.last_settings(home).get("fill"):
                yield f"models.{name}.fill: does nothing, as points that it has would count twice"
        for topic in missed:
            if fills:
                self.manifest.fills.setdefault(home, {})[topic] = self._now_ms
                yield f"models.{name}: fills from the start of {topic}"
            else:
                hint = ". With `fill: true` it reads that too" * (not has_state)
                yield f"Model {name} takes {topic} from here on: its start is already read{hint}"
