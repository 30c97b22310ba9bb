"""A model's event time: the point that every source partition has passed.

- A partition that has not reported holds time back, and so does one that has stopped reporting.
- An idle partition does not leave the reckoning. Each report moves it to where the front stood at
  its report before, so a backlog that arrives in between is never overtaken.
- Quiet time is summed from reports, never read from a wall clock, so outages add none.
"""

import time

import msgspec

from shoal.engine.kinds import kind_of
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.steps.parcels import Mark

IDLE_AFTER_MS = 5000
_NEVER = -(2**62)


def wall_ms() -> int:
    return time.time_ns() // 1_000_000


def timed_models(pipeline: Pipeline) -> dict[str, list[str]]:
    """The models with a time window, and the sources that feed each."""
    return {
        model: [name for name, source in pipeline.sources.items() if model in source.models]
        for model in pipeline.models
        if kind_of(pipeline, model).time_window
    }


class _Lane(msgspec.Struct, array_like=True):
    """One source partition."""

    latest_ms: int = _NEVER
    passed_ms: int = _NEVER
    front_ms: int = _NEVER
    quiet_ms: int = 0
    ended: bool = False


class Clock(msgspec.Struct):
    lanes: dict[str, list[_Lane]] = {}
    watermark_ms: int | None = None

    def take(self, marks: list[Mark], sources: list[str]) -> None:
        marks = [mark for mark in marks if mark.source in sources]
        self.lanes = {source: self.lanes.get(source, [_Lane()]) for source in sources}
        quiet = []
        for mark in marks:
            lanes = self.lanes[mark.source]
            del lanes[mark.partitions :]  # the source now reads a smaller topic
            lanes += [_Lane() for _ in range(mark.partitions - len(lanes))]
            lane = lanes[mark.partition]
            lane.ended |= mark.ended
            if mark.quiet_ms:
                lane.quiet_ms += mark.quiet_ms
                quiet.append(lane)
            if mark.time_ms is not None:
                lane.passed_ms = lane.latest_ms = max(lane.latest_ms, mark.time_ms)
                lane.front_ms, lane.quiet_ms = _NEVER, 0
        every = [lane for lanes in self.lanes.values() for lane in lanes]
        live = [lane for lane in every if not lane.ended]
        if not live:
            return
        front_ms = max(lane.latest_ms for lane in every) + min(lane.quiet_ms for lane in live)
        for lane in quiet:
            if lane.quiet_ms >= IDLE_AFTER_MS:
                lane.passed_ms, lane.front_ms = max(lane.passed_ms, lane.front_ms), front_ms
        slowest_ms = min(lane.passed_ms for lane in live)
        if slowest_ms > (_NEVER // 2 if self.watermark_ms is None else self.watermark_ms):
            self.watermark_ms = slowest_ms
