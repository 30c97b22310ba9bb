"""Fills the cache of compiled kernels. The image runs this once, so that no container compiles."""

from shoal.engine.kinds.clusters import ClusterKind
from shoal.engine.kinds.entities import EntityKind


def main() -> None:
    ClusterKind.rehearse()
    EntityKind.rehearse()


if __name__ == "__main__":
    main()
