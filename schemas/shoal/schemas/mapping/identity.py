"""Each record's id: the source's `id`, else its message's key, else its position.

A key names a record only if the message is that one record. So no record ever replaces another
for want of an id.
"""

from collections import Counter

from shoal.schemas import limits
from shoal.schemas.formats.decoder import Refused
from shoal.schemas.formats.placeholders import UNAVAILABLE
from shoal.schemas.mapping.batch import Batch, Faults, join_id
from shoal.schemas.settings.source import Source

Ids = list[str | None]


def identify(source: Source, batch: Batch, faults: Faults) -> tuple[Ids, Ids]:
    """Each row's id, and its key where that differs."""
    keys = _own_keys(source, batch)
    if source.id_paths:
        ids = _declared_ids(source, batch, keys, faults)
    else:
        ids = _keys_or_positions(batch, keys, faults)
    for what, names in (("id", ids), ("key", keys)):
        if max(map(len, filter(None, names)), default=0) > limits.MAX_ID_CHARS:
            fault = Refused(f"the {what} is over {limits.MAX_ID_CHARS} characters", "limit")
            for row, name in enumerate(names):
                if name and len(name) > limits.MAX_ID_CHARS:
                    faults.setdefault(row, fault)
    return ids, [None if key == name else key for name, key in zip(ids, keys, strict=True)]


def _own_keys(source: Source, batch: Batch) -> Ids:
    keys = batch.cells("$key")
    if isinstance(batch.origins, range) or not any(keys):
        return keys
    sizes = Counter(batch.origins)
    return [
        key if sizes[origin] == 1 and (not source.records or row in batch.deletions) else None
        for row, (key, origin) in enumerate(zip(keys, batch.origins, strict=True))
    ]


def _declared_ids(source: Source, batch: Batch, keys: Ids, faults: Faults) -> Ids:
    columns = [batch.cells(path) for path in source.id_paths]
    if (
        len(columns) == 1
        and set(map(type, columns[0])) == {str}
        and all(columns[0])
        and UNAVAILABLE not in columns[0]
    ):
        return columns[0]
    ids: Ids = []
    for row, parts in enumerate(zip(*columns, strict=True)):
        for path, part in zip(source.id_paths, parts, strict=True):
            if part in (None, "", UNAVAILABLE) or type(part) is list or part != part:
                if not (row in batch.deletions and keys[row]):
                    problem = "is a list" if type(part) is list else "is missing"
                    faults.setdefault(row, Refused(f"the id, {path}, {problem}", "field", path))
                ids.append(None)
                break
        else:
            ids.append(join_id(parts))
    return ids


def _keys_or_positions(batch: Batch, keys: Ids, faults: Faults) -> Ids:
    if all(keys):
        return keys
    ids = list(keys)
    prefix = "" if batch.partition is None else f"{batch.partition}:"
    seen: Counter[int] = Counter()
    for row, (origin, offset) in enumerate(zip(batch.origins, batch.offsets, strict=True)):
        if keys[row]:
            continue
        if row in batch.deletions:
            faults.setdefault(row, Refused("a delete has neither a key nor an `id`", "field"))
        ids[row] = f"{prefix}{offset}:{seen[origin]}" if seen[origin] else f"{prefix}{offset}"
        seen[origin] += 1
    return ids
