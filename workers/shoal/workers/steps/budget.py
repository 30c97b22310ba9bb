"""How many bytes a cycle may make. A transaction that outlasts its timeout is lost."""

_FIRST_BYTES = 4 * 2**20  # low, as the last run may have ended on a commit that was too large
LEAST_BYTES, _MOST_BYTES = 2**17, 2**26
_GROWTH = 1.25  # after a quick commit that wanted more room
_OF_THE_TIMEOUT = 0.25  # that a commit should take at most. A quota's delays come in bursts


class Budget:
    def __init__(self, timeout_s: float) -> None:
        self._wanted_s = _OF_THE_TIMEOUT * timeout_s
        self.bytes = _FIRST_BYTES
        self.spent = 0
        self._was_short = False

    def room(self, share: float = 1.0) -> int:
        """What is left of this share of the cycle's bytes."""
        left = int(self.bytes * share) - self.spent
        self._was_short |= left <= 0
        return max(left, 0)

    def settle(self, sent_bytes: int, took_s: float) -> bool:
        """Ends a cycle, whether its commit held or not. Returns whether the next get less."""
        before = self.bytes
        if took_s > self._wanted_s and sent_bytes > LEAST_BYTES:  # or else size was not the cause
            self.bytes = max(int(min(before, sent_bytes) * self._wanted_s / took_s), LEAST_BYTES)
        elif self._was_short and took_s * _GROWTH < self._wanted_s:
            self.bytes = min(int(before * _GROWTH), _MOST_BYTES)
        self.spent, self._was_short = 0, False
        return self.bytes < before
