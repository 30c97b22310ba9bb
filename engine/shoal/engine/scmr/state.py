"""The arrays that the loops work on.

A record has a slot, and an entity has an index; both are used again once free. `records`,
`entities` and `totals` are saved and hold no values. The other arrays are rebuilt on opening, from
the stored records and from what was learned. Arrays grow in place, so no view of one is kept.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.engine.scmr.multimap import Multimap, new_table

Structs = NDArray[Any]
Ints = NDArray[np.int32]
Floats = NDArray[np.float32]

PAGE_ROWS = 16  # rows of `records` or `entities` that are saved together
GRAMS = 2**17  # trigrams are counted exactly, and words by hash after them
WORD_BUCKETS = 2**20
MAX_COMPARED_FIELDS = 128  # compared in one record
MAX_FIELD_CHARACTERS = 400
MAX_CHARACTERS = 4000
MAX_COLUMNS = 2048  # pairs of a source and a field name; further ones share column 0
MAX_KEYS = 15  # blocks that one record is in
MARGIN_STEPS = 4  # to one unit of log-odds, in margins and in the drift of the weights
DRIFT_MASK = 2**15 - 1
WHOLE = 10_000  # a similarity of 1, where it is held as an integer

# The evidence on a pair: features of the whole records, then of each of the commonest fields.
BIAS, TRIGRAMS, SIMILARITY, PRESENT_SIMILARITY, CONTAINMENT, WORDS = range(6)
SHARED, CODE, SAME_IDENTIFIER, CLASHES, NUMBER_CLASH = range(6, 11)
WHOLE_FEATURES = 11
BOTH, HIGH, LOW, CLASH, NUMBERS = range(5)
FIELD_FEATURES = 5
WEIGHED_FIELDS = 16
FEATURES = WHOLE_FEATURES + WEIGHED_FIELDS * FIELD_FEATURES

TEXT, NAME, IDENTIFIER, CATEGORY, NUMBER, DATE, DURATION, LOCATION, LIST, EMBEDDING = range(10)

RECORD = np.dtype(
    [
        ("entity", "<i4"),  # index + 1, or 0 for a slot with no live record
        ("next", "<i4"),  # the members of an entity form a ring
        ("previous", "<i4"),
        ("source", "<i2"),
        ("similarity", "<i2"),  # to the entity's centre
        ("drift", "<i2"),  # the total's value when it was last placed
        ("margin", "u1"),  # how far that placement was from going another way
        ("pinned", "u1"),  # by a must-link
    ]
)
ENTITY = np.dtype(
    [
        ("touched", "<i8"),  # on the window's clock
        ("first", "<i4"),  # its first member; once ended, the next free index + 1
        ("size", "<i4"),
        ("center", "<i4"),
        ("version", "<i4"),
        ("generation", "<i4"),  # how many entities had this index before
        ("density", "<i2"),
        ("grouped", "u1"),  # whether its density is in the totals
        ("solid", "u1"),
    ]
)
PROFILE = np.dtype([("low", "<i8"), ("high", "<i8"), ("start", "<i4")])  # 128 bits of signature
COLUMN = np.dtype(
    [
        ("field", "<i4"),  # shared by aligned columns; 0 is aligned with nothing
        ("features", "<i4"),  # where its field's features start, or 0 if it has none
        ("kind", "<i4"),
        ("spread", "<f4"),  # of a field of numbers; negative if differences are relative
        ("weight", "<f4"),  # in the similarity of whole records
        ("entropy", "<f4"),  # its weight in blocking
    ]
)
TOTALS = np.dtype(
    [
        (name, "<i8")
        for name in (
            *("changes", "records", "solid_records", "entities", "indexes", "free_index", "slots"),
            *("merges", "splits", "groups", "density", "capped_blocks", "postings"),
            *("drift", "cursor", "unswept", "credit", "clock"),
        )
    ]
)
REGISTERS = np.dtype(
    [
        (name, "<i8")
        for name in ("arena", "journal", "agenda", "wanted", "largest", "moves", "tick", "grams")
    ]
    + [
        ("largest_entity", "<i8"),
        ("compared", "<i8"),
        ("focus", "<i8"),
        ("known", "<i8"),
        ("top_rarity", "<f8"),
    ]
)
SIDE = np.dtype(  # one field of a record under comparison
    [(name, "<i4") for name in ("at", "first", "twin")]
    + [(name, "<f4") for name in ("mass", "found", "scale")]
)
TOKEN = np.dtype([("seen", "<i8"), ("first", "<i4"), ("token", "<i4"), ("weight", "<f4")])
KEY = np.dtype([(name, "<i4") for name in ("key", "field", "size", "word")] + [("weight", "<f4")])
CANDIDATE = np.dtype([("slot", "<i4"), ("score", "<f4")])


class State(NamedTuple):
    records: Structs
    entities: Structs
    totals: Structs
    unsaved: NDArray[np.bool_]  # by page: of `records` at even places, of `entities` at odd ones
    profiles: Structs  # where each record is in the arena; 0 if it is not in memory
    arena: Ints
    agreed: NDArray[np.int64]  # hashes of each record's scope and must-agree fields; 0 if missing
    counts: Ints  # of the records that hold each trigram and word
    logs: Floats  # the logarithms of those counts
    blocks: Multimap
    apart: Multimap  # cannot-links
    columns: Structs
    unique: NDArray[np.bool_]  # by source
    sparse: NDArray[np.bool_]  # by source: unique, or seen to have few duplicates of its own
    weights: Floats  # row 1 is for pairs across sources of which one is sparse; row 0 for others
    floors: Floats  # likewise: pairs that are less similar are not weighed
    # Working space
    registers: Structs
    journal: NDArray[np.int64]
    agenda: NDArray[np.int64]
    wanted: Ints  # slots to bring into memory
    where: NDArray[np.uint16]  # the place in `tokens` of each token of the record in focus
    tokens: Structs
    sides: Structs
    features: Floats
    keys: Structs
    votes: Structs
    candidates: Structs
    lists: Ints
    matrix: Floats


def new_state(agreed_fields: int) -> State:
    return State(
        records=np.zeros(1024, RECORD),
        entities=np.zeros(1024, ENTITY),
        totals=np.zeros(1, TOTALS),
        unsaved=np.zeros(2048 // PAGE_ROWS, np.bool_),
        profiles=np.zeros(1024, PROFILE),
        arena=np.zeros(2**16, np.int32),
        agreed=np.zeros((1024, agreed_fields), np.int64),
        counts=np.zeros(GRAMS + WORD_BUCKETS, np.int32),
        logs=np.zeros(GRAMS + WORD_BUCKETS, np.float32),
        blocks=new_table(),
        apart=new_table(),
        columns=np.zeros(MAX_COLUMNS, COLUMN),
        unique=np.zeros(2**15, np.bool_),
        sparse=np.zeros(2**15, np.bool_),
        weights=np.zeros((2, FEATURES), np.float32),
        floors=np.zeros(2, np.float32),
        registers=np.zeros(1, REGISTERS),
        journal=np.zeros((8192, 3), np.int64),
        agenda=np.zeros((1024, 3), np.int64),
        wanted=np.zeros(8192, np.int32),
        where=np.zeros(2 * GRAMS, np.uint16),
        tokens=np.zeros(4 * MAX_CHARACTERS, TOKEN),
        sides=np.zeros((2, MAX_COMPARED_FIELDS), SIDE),
        features=np.zeros(FEATURES, np.float32),
        keys=np.zeros(128, KEY),
        votes=np.zeros((2, 4096), CANDIDATE),
        candidates=np.zeros((2, 128), CANDIDATE),
        lists=np.zeros((6, 64), np.int32),
        matrix=np.zeros((2, 32, 32), np.float32),
    )


def grow(array: Structs, rows: int) -> None:
    """Makes an array at least this long, in whole pages."""
    if rows > len(array):
        rows += rows if rows < 2**20 else rows // 8
        array.resize((rows + -rows % PAGE_ROWS, *array.shape[1:]), refcheck=False)
