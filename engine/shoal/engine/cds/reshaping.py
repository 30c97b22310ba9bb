"""Carries a key's counts and ids into buckets of another window, or of another memory."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from shoal.engine.cds.plan import Plan
from shoal.engine.cds.stream import Stream
from shoal.engine.cds.tree.bucket import Bucket
from shoal.engine.cds.tree.window import Window
from shoal.schemas.outputs.clusters import ClusterEvent
from shoal.schemas.settings.base import Duration, Size
from shoal.schemas.settings.clusters import ClusterSettings, ClusterWindow, Find


class Shape(NamedTuple):
    """The settings that a key's stored state can leave for others."""

    points: int | None
    duration: int | None
    buckets: int
    memory: int
    threshold: float | None
    idle_ms: int
    freeze: bool
    find: Find
    detail: float

    @classmethod
    def of(cls, settings: ClusterSettings) -> Shape:
        window = settings.window
        sizes = window.duration and int(window.duration), window.buckets, int(settings.memory)
        rules = window.freeze, settings.find, settings.detail
        return cls(window.points, *sizes, settings.threshold, int(window.idle_ms), *rules)

    def plan(self, settings: ClusterSettings) -> Plan:
        window = (
            ClusterWindow(points=self.points, buckets=self.buckets, idle=Duration(self.idle_ms))
            if not self.duration
            else ClusterWindow(duration=Duration(self.duration), buckets=self.buckets)
        )
        window = msgspec.structs.replace(window, freeze=self.freeze)
        rule = {"threshold": self.threshold, "find": self.find, "detail": self.detail}
        return Plan(
            msgspec.structs.replace(settings, window=window, memory=Size(self.memory), **rule)
        )


def reshape(stream: Stream, plan: Plan) -> list[ClusterEvent]:
    old_ms, new_ms = stream.plan.settings.window.bucket_ms, plan.settings.window.bucket_ms
    old, new = stream.plan.settings, plan.settings
    # Close calls, and with them ids, stay as they were, unless it is the rule that has changed.
    keeps_habits = (old.threshold, old.find, old.detail) == (new.threshold, new.find, new.detail)
    held = sorted((stream.window.buckets | stream.open).items())
    stream.points_seen += sum(bucket.points for bucket in stream.open.values())
    stays_frozen = stream.is_frozen and plan.settings.window.freeze
    if stays_frozen and not new_ms:  # no later point enters the baseline
        held = list(stream.window.buckets.items())
    if not new_ms:
        pieces, stream.next_index = list(_by_count([b for _, b in held], plan)), plan.buckets
    elif old_ms:  # each goes where its middle lies, and no later point becomes late
        pieces = [((index * old_ms + old_ms // 2) // new_ms, bucket) for index, bucket in held]
        stream.next_index = max(stream.next_index * old_ms // new_ms, -(2**62))
    else:
        pieces = []
    stream.plan, stream.window, stream.open = plan, Window(plan), {}
    first = stream.next_index - plan.buckets  # of the buckets that the window keeps
    if stays_frozen:
        first = min((index for index, _ in pieces), default=first)
    for index, piece in sorted(pieces, key=lambda piece: piece[0]):
        if index >= stream.next_index:
            stream.open.setdefault(index, Bucket()).absorb(piece, plan)
        elif first <= index < first + plan.buckets:
            stream.window.buckets.setdefault(index, Bucket()).absorb(piece, plan)
    stream.points_seen -= sum(bucket.points for bucket in stream.open.values())
    stream.bucket_bytes = sum(b.nbytes for b in (stream.window.buckets | stream.open).values())
    stream.window.fit_anew()
    return stream.follow(keeps_habits)


def _by_count(buckets: list[Bucket], plan: Plan) -> Iterator[tuple[int, Bucket]]:
    """Fills a window from its end. Points that are counted into cells have lost their order, so
    they stay together."""
    ends, after = np.cumsum(plan.bucket_points[::-1]), 0  # points that came later
    for bucket in reversed(buckets):
        end = len(bucket.waiting)
        while end and after < ends[-1]:
            back = int(np.searchsorted(ends, after, "right"))
            piece = Bucket()
            piece.points = min(end // plan.row_bytes, int(ends[back]) - after)
            piece.waiting = bucket.waiting[end - piece.points * plan.row_bytes : end]
            yield plan.buckets - 1 - back, piece
            end, after = end - len(piece.waiting), after + piece.points
        if bucket.counted and after < ends[-1]:
            piece = Bucket()
            piece.points = bucket.points - len(bucket.waiting) // plan.row_bytes
            piece.counted = bucket.counted
            middle = min(after + piece.points // 2, ends[-1] - 1)
            yield plan.buckets - 1 - int(np.searchsorted(ends, middle, "right")), piece
            after += piece.points
