"""Fills the cache of compiled kernels. The image runs this once, so that no container compiles."""

from concurrent.futures import ProcessPoolExecutor

from shoal.engine.kinds import KINDS


def main() -> None:
    with ProcessPoolExecutor() as pool:
        for compiled in [pool.submit(kind.rehearse) for kind in KINDS.values()]:
            compiled.result()


if __name__ == "__main__":
    main()
