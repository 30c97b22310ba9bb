"""A third kind of model, which sums one field for each key. Run it in place of `shoal`."""

import sys

import msgspec

from shoal.engine import kinds
from shoal.engine.model import Figure, ModelKind
from shoal.schemas.mapping.points import PointMapping
from shoal.schemas.outputs.contracts import Contract, metrics_contract
from shoal.schemas.outputs.output import Output
from shoal.schemas.outputs.topics import Topic
from shoal.schemas.settings.clusters import ClusterSettings
from shoal.schemas.settings.model import ModelSettings
from shoal.workers.cli import main


class SumSettings(ModelSettings, frozen=True, kw_only=True, tag="sums"):
    of: str
    by: str

    @property
    def fields_read(self):
        return [self.of, self.by]

    def mapping(self, pipeline, source, model):
        wanted = ClusterSettings(fields=[self.of], key=self.by, aliases=self.aliases)
        return PointMapping(source, pipeline.sources[source], wanted)


class Total(msgspec.Struct):
    total: float


class SumMetrics(msgspec.Struct):
    keys: int


class Sums:
    takes_rows = True

    def __init__(self, store):
        self._store, self._changed = store, set()
        self._totals = {key.decode(): float(value) for key, value in store.scan(b"")}

    def process(self, rows, now_ms):
        for key, (value,) in zip(rows.keys, rows.values.tolist(), strict=True):
            self._totals[key] = self._totals.get(key, 0) + value
        self._changed.update(rows.keys)
        return []

    def advance(self, now_ms, watermark_ms):
        return False

    def finish(self):
        pass

    def flush(self):
        changed, self._changed = self._changed, set()
        self._store.write({key.encode(): b"%r" % self._totals[key] for key in changed})
        return [Output("totals", key, Total(self._totals[key])) for key in changed]

    def metrics(self):
        return SumMetrics(len(self._totals))


class SumKind(ModelKind):
    settings_type = SumSettings
    topics = {"totals": Topic(Contract("totals", Total, "The value of `by`."), "compacted")}
    metrics = metrics_contract("sum-metrics", SumMetrics)
    figures = {"keys": Figure("summed_keys", "Keys with a total.")}
    is_spread = True

    def open(self, store):
        return Sums(store)


if __name__ == "__main__":
    kinds.register(SumKind)
    sys.exit(main())
