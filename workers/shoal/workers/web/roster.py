"""Which workers the group has lost. Kafka says only who is in it now."""

from collections.abc import Iterable

_SHOWN_MS = 3_600_000  # a loss that nothing makes good is by then the new normal
_LEAVING_MS = 60_000  # after that, a member at the same address is another


class Roster:
    def __init__(self) -> None:
        self.members: set[str] = set()
        self._leaving: dict[str, int] = {}  # which have said so, and when
        self._silent: dict[str, int] = {}  # members, and since when
        self.lost: dict[str, int] = {}  # the oldest first

    def see(self, urls: Iterable[str], now_ms: int) -> None:
        """Takes the group's members. A new one makes good its own loss, or else the oldest."""
        members = set(urls) or self.members  # there are none during a rebalance
        for url in self.members - members - self._leaving.keys():
            self.lost[url] = self._silent.get(url, now_ms)
        for url in members - self.members:
            self.lost.pop(url if url in self.lost else next(iter(self.lost), url), None)
        self.members = members
        self._leaving = _later_than(now_ms - _LEAVING_MS, self._leaving)
        self._silent = {url: since for url, since in self._silent.items() if url in members}
        self.lost = _later_than(now_ms - _SHOWN_MS, self.lost)

    def note_leaving(self, url: str, now_ms: int) -> None:
        if url in self.members:
            self._leaving[url] = now_ms

    def note_answer(self, url: str) -> None:
        self._silent.pop(url, None)

    def note_silence(self, url: str, now_ms: int) -> int | None:
        """Returns since when it has lasted, unless it is to be expected."""
        return None if url in self._leaving else self._silent.setdefault(url, now_ms)


def _later_than(time_ms: int, times_ms: dict[str, int]) -> dict[str, int]:
    return {url: at for url, at in times_ms.items() if at > time_ms}
