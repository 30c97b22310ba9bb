"""Two amendments to Faust's assignment, for when there are standbys.

Faust passes over a standby that already has its share, and can leave a new worker with nothing.
"""

from collections.abc import Iterable, MutableMapping

from faust.assignor.client_assignment import CopartitionedAssignment as Share
from faust.assignor.copartitioned_assignor import CopartitionedAssignor


class Assignor(CopartitionedAssignor):
    """Of the topics that have one count of partitions."""

    def __init__(
        self,
        topics: Iterable[str],
        cluster_asgn: MutableMapping[str, Share],
        num_partitions: int,
        replicas: int,
    ) -> None:
        has_state = any(topic.endswith(".changelog") for topic in topics)
        super().__init__(topics, cluster_asgn, num_partitions, replicas * has_state)
        self._shares = list(cluster_asgn.values())

    def get_assignment(self) -> MutableMapping[str, Share]:
        shares = self._shares
        orphans = set(range(self.num_partitions)).difference(*(one.actives for one in shares))
        heirs = {at: [one for one in shares if at in one.standbys] for at in sorted(orphans)}
        assignment = super().get_assignment()
        while self.replicas and _load(idlest := min(shares, key=_load)) < self.min_capacity:
            offered = max(shares, key=_load).actives
            self._give(min(offered & idlest.standbys or offered), idlest)
        for partition, warm in heirs.items():
            if warm and not any(partition in one.actives for one in warm):
                self._give(partition, min(warm, key=_load))
        return assignment

    def _give(self, partition: int, taker: Share) -> None:
        (giver,) = (one for one in self._shares if partition in one.actives)
        giver.actives.remove(partition)
        taker.actives.add(partition)
        if partition in taker.standbys:
            taker.standbys.remove(partition)
            giver.standbys.add(partition)


def _load(share: Share) -> int:
    return len(share.actives)
