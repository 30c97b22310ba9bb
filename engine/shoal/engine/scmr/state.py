"""The arrays that the loops work on.

A record has a slot, and an entity has an index; both are used again once free. `records`,
`entities` and `totals` are saved and hold no values. The others follow from the stored records and
from what was learned. Arrays are replaced or grow in place, so no view of one is kept.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.engine.scmr.compare.features import FIELD_EVIDENCE, MAX_PAIRED_FIELDS, WHOLE_FEATURES
from shoal.engine.scmr.compare.lesson import LESSON, MOST_TERMS, TERM
from shoal.engine.scmr.compare.network import CONTEXT, LAYERS, MEMBERS, NETWORK
from shoal.engine.scmr.constants import REGROUPED
from shoal.engine.scmr.store.multimap import Multimap, new_table
from shoal.engine.scmr.store.runs import Run, empty_run

Structs = NDArray[Any]
Struct = Any  # one row of those
Ints = NDArray[np.int32]
Floats = NDArray[np.float32]

PAGE_ROWS = 16  # rows of `records` or `entities` that are saved together
GRAMS = 2**17  # trigrams are counted exactly, and words by hash after them
WORD_BUCKETS = 2**22
MAX_COMPARED_FIELDS = 128  # of one record
MAX_FIELD_CHARACTERS = 400
MAX_CHARACTERS = 4000
MAX_WORDS = 1024
MAX_LOOSE_WORDS = 16  # of a record, that are compared with each of the other's
MAX_COLUMNS = 2048  # pairs of a source and a field name; further ones share column 0
MAX_OPTIONS = 32
NEIGHBOURS = 4  # whose similarities a record keeps
MARGIN_STEPS = 4  # to one unit of log-odds, in margins and in the drift of the weights
DRIFT_MASK = 2**15 - 1
WHOLE = 10_000  # a similarity of 1, where it is held as an integer

TEXT, NAME, IDENTIFIER, CATEGORY, NUMBER, DATE, DURATION, LOCATION, LIST, EMBEDDING = range(10)
PERSON, ORGANIZATION, ADDRESS, EMAIL, PHONE = range(10, 15)


def _struct(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


NEIGHBOURHOOD = np.dtype(
    [
        ("similarities", "u1", NEIGHBOURS),  # falling, in 255ths
        ("source", "u1"),  # a mark of the nearest one's; 0 if none was looked for
    ]
)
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
        ("neighbourhood", NEIGHBOURHOOD),
        ("doubt", "u1"),  # in per cent, that it belongs to its entity: as its link last said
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
        ("place", "<i4"),  # of its field in the context, or 0 if it has none
        ("kind", "<i4"),
        ("spread", "<f4"),  # of a field of numbers; negative if differences are relative
        ("weight", "<f4"),  # in the similarity of whole records
        ("entropy", "<f4"),  # its weight in blocking
    ]
)
SOURCE = _struct(unique="?", sparse="?")  # sparse: unique, or seen to have few duplicates
TOTALS = np.dtype(
    [
        (name, "<i8")
        for name in (
            *("changes", "records", "solid_records", "entities", "indexes", "free_index", "slots"),
            *("merges", "splits", "groups", "density", "capped_blocks", "unused"),
            *("drift", "cursor", "unswept", "credit", "clock"),
        )
    ]
)

GRAM = _struct(seen="<i8", gram="<i4", first="<i4", weight="<f4")  # of the record in focus
WORD = _struct(
    seen="<i8",  # the last comparison in which the other record held it
    letters="<i8",  # a bit for each symbol
    hash="<i4",
    first="<i4",  # of its repeats
    cell="<i4",  # in `word_at`
    at="<i4",  # its trigrams in the arena
    length="<i4",
    field="<i4",
    role="<i4",
    fate="<i4",
    holders="<f4",  # the logarithm of their count
    weight="<f4",
    credit="<f4",  # how much of it the other record holds
)
TALLY = _struct(  # of the words of one field
    mass="<f4",
    exact="<f4",
    near="<f4",
    foreign="<f4",
    foreign_holders="<f4",
    typo_holders="<f4",
    rarest_shared="<f4",
    foreign_roles="<i4",  # a bit for each
    fates="<i4",
)
SIDE = _struct(  # one field of a record under comparison
    at="<i4",
    first_gram="<i4",
    first_word="<i4",
    end_word="<i4",
    field="<i4",
    kind="<i4",
    twin="<i4",  # the other record's field that it is paired with, or -1
    mass="<f4",  # of its trigrams
    found="<f4",
    scale="<f4",
    words=TALLY,
)
KEY = _struct(
    key="<i4",
    field="<i4",
    size="<i4",
    word="<i4",
    weight="<f4",
    unsaved="<i4",  # of its records, in `blocks`
    first="<i8",  # and where the others are in `saved_blocks`
    end="<i8",
)
SCORED = _struct(slot="<i4", score="<f4")
OPTION = _struct(nearest="<i4", rival="<i4", odds="<f4", link="<f4")  # an entity to join
# Of the pairs between two groups: the best one's verdicts (see `network`), and their sums
TIE = _struct(best="<f4", best_vouched="<f4", vouched="<f4", odds="<f4")
VERDICT = _struct(slot="<i4", tie=TIE)
WORK = _struct(
    # How much is in use of the arrays of these names
    arena="<i8",
    journal="<i8",
    agenda="<i8",
    wanted="<i8",
    blocks="<i8",
    largest="<i8",  # the size of an entity
    largest_entity="<i8",
    moves="<i8",  # that the present change may still set off
    cause="<i8",  # of the present change, and its record; see `member_rings`
    trigger="<i8",
    is_rebuilding="?",
    second_look="<i8",  # the slot + 1 that the present change has made due for one
    # Comparing: row 0 is of the record in focus, and row 1 of the other
    focus="<i8",
    neighbourhood=NEIGHBOURHOOD,
    tick="<i8",
    top_rarity="<f4",
    gram_count="<i8",
    gram_holders=("<f4", GRAMS),  # the logarithms of their counts
    gram_at=("<u2", GRAMS),
    grams=(GRAM, MAX_CHARACTERS + 1),
    words_laid_out="?",
    word_counts=("<i8", 2),
    word_at=("<u2", 4 * MAX_WORDS),
    words=(WORD, (2, MAX_WORDS + 1)),
    loose=("<i4", (2, MAX_LOOSE_WORDS)),
    symbol_masks=("<i8", 64),
    sides=(SIDE, (2, MAX_COMPARED_FIELDS)),
    whole=("<f4", WHOLE_FEATURES),
    paired_count="<i8",
    paired=(FIELD_EVIDENCE, MAX_PAIRED_FIELDS),
    layers=(LAYERS, MEMBERS),
    terms=(TERM, MOST_TERMS),
    # Finding candidates
    keys=(KEY, 128),
    crowded=("<i4", 16),
    votes=(SCORED, 4096),
    voted=("<i4", 4096),
    shortlist=(SCORED, MAX_OPTIONS + 1),
    candidates=(SCORED, MAX_OPTIONS),
    # Placing
    verdict_count="<i8",
    verdicts=(VERDICT, 8 * MAX_OPTIONS),
    options=(OPTION, MAX_OPTIONS),
    members=("<i4", (2, REGROUPED)),
    part_of=("<i4", REGROUPED),
    part_sizes=("<i4", REGROUPED),
    tie=TIE,
    ties=(TIE, (REGROUPED, REGROUPED)),
    similarities=("<f4", (REGROUPED, REGROUPED)),
)


class State(NamedTuple):
    records: Structs
    entities: Structs
    totals: Structs
    unsaved: NDArray[np.bool_]  # by page: of `records` at even places, of `entities` at odd ones
    profiles: Structs  # where each record is in the arena; 0 if it is not in memory
    arena: Ints
    agreed: NDArray[np.int64]  # hashes of each record's scope and must-agree fields; 0 if missing
    counts: Ints  # of the records that hold each trigram and word
    blocks: Multimap  # those joined since the indexes were saved
    saved_blocks: Run
    apart: Multimap  # cannot-links
    columns: Structs
    sources: Structs
    lexicon: Structs
    network: Structs
    context: Structs
    lesson: Structs
    work: Structs
    journal: NDArray[np.int64]
    agenda: NDArray[np.int64]
    wanted: Ints  # slots to bring into memory


def new_state(agreed_fields: int, lexicon: Structs) -> State:
    return State(
        records=np.zeros(1024, RECORD),
        entities=np.zeros(1024, ENTITY),
        totals=np.zeros(1, TOTALS),
        unsaved=np.zeros(2048 // PAGE_ROWS, np.bool_),
        profiles=np.zeros(1024, PROFILE),
        arena=np.zeros(2**16, np.int32),
        agreed=np.zeros((1024, agreed_fields), np.int64),
        counts=np.zeros(GRAMS + WORD_BUCKETS, np.int32),
        blocks=new_table(),
        saved_blocks=empty_run(),
        apart=new_table(),
        columns=np.zeros(MAX_COLUMNS, COLUMN),
        sources=np.zeros(2**15, SOURCE),
        lexicon=lexicon,
        network=np.zeros(MEMBERS, NETWORK),
        context=np.zeros(2, CONTEXT),
        lesson=np.zeros(1, LESSON),
        work=np.zeros(1, WORK),
        journal=np.zeros((8192, 3), np.int64),
        agenda=np.zeros((1024, 3), np.int64),
        wanted=np.zeros(8192, np.int32),
    )


def grow(array: Structs, rows: int) -> None:
    """Makes an array at least this long, in whole pages."""
    if rows > len(array):
        rows += rows if rows < 2**20 else rows // 16
        array.resize((rows + -rows % PAGE_ROWS, *array.shape[1:]), refcheck=False)
