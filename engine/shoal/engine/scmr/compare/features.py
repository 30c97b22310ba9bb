"""The evidence on a pair of records, as the prior reads it. No feature names a field or a language.

Each is the same whichever record comes first: `MORE` and `LESS` are the two records' values in
order of size. A word is foreign if the other record holds nothing like it.
"""

from enum import IntEnum, auto

import numpy as np


class _Counted(IntEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return count


class Whole(_Counted):
    """Of the two records."""

    SIMILARITY = auto()
    MORE_TRIGRAMS = auto()  # the share that the other holds
    LESS_TRIGRAMS = auto()
    PRESENT_SIMILARITY = auto()  # leaving out what the other has no field for
    MORE_WORDS = auto()
    LESS_WORDS = auto()
    MORE_NEAR_WORDS = auto()  # with typos, abbreviations and nicknames
    LESS_NEAR_WORDS = auto()
    SHARED = auto()  # the rarity of all shared words
    SURPRISE = auto()  # how far that passes what chance gives among so many records
    RAREST_SHARED = auto()
    NEXT_RAREST_SHARED = auto()
    MORE_FOREIGN = auto()
    LESS_FOREIGN = auto()
    SHARED_CODE = auto()
    CODE_CLASH = auto()
    CODE_WITHIN = auto()  # how much of its best code one has in the other
    NUMBER_CLASH = auto()
    SHARED_NUMBERS = auto()
    MARK_DIFFERS = auto()
    PERSON_CLASH = auto()
    MORE_UNPAIRED = auto()  # the words of fields that the other lacks
    LESS_UNPAIRED = auto()
    UNPAIRED_SHARED = auto()
    UNPAIRED_CLASH = auto()
    PAIRED_FIELDS = auto()
    MORE_LENGTH = auto()
    LESS_LENGTH = auto()
    UNIQUE_SOURCES = auto()
    # The similarity, less that of each record's nearest, second and fourth neighbour
    MORE_OVER_FIRST = auto()
    LESS_OVER_FIRST = auto()
    MORE_OVER_SECOND = auto()
    LESS_OVER_SECOND = auto()
    MORE_OVER_LAST = auto()
    LESS_OVER_LAST = auto()
    # From the context
    FELLEGI_SUNTER = auto()
    NEAR_FELLEGI_SUNTER = auto()  # the same, cut to where it is in doubt
    NEAREST_ABOVE = auto()  # the share of records whose nearest neighbour is more similar
    NEAREST_HERE = auto()  # about as similar
    NEAREST_BELOW = auto()  # a little less similar


class Field(_Counted):
    """Of a field that both have."""

    EQUAL = auto()
    SPELLING = auto()
    ONE_SLIP = auto()
    TWO_SLIPS = auto()
    SAME_END = auto()  # one value starts or ends with the other
    MORE_TRIGRAMS = auto()
    LESS_TRIGRAMS = auto()
    MORE_WORDS = auto()
    LESS_WORDS = auto()
    SHARED = auto()
    MORE_HOLDERS = auto()  # of each whole value
    LESS_HOLDERS = auto()
    VALUE_SHARE = auto()  # the logarithm of the share of records with the commoner one
    MORE_FOREIGN = auto()
    LESS_FOREIGN = auto()
    CLASH = auto()  # each has a foreign word
    KNOWN_CLASH = auto()  # how many other records hold those, as they would no typo
    KNOWN_TYPO = auto()  # likewise, of words that are spelled almost alike
    FIRST_WORD_CLASH = auto()
    LAST_WORD_CLASH = auto()
    FIRST_WORD_DIFFERS = auto()  # in either
    LAST_WORD_DIFFERS = auto()
    GIVEN_NAME_DIFFERS = auto()
    GIVEN_NAME_CLASH = auto()
    LETTER_CLASH = auto()  # initials, sizes and directions
    FORM_CLASH = auto()  # legal forms, and kinds of street
    RANK_CLASH = auto()  # Jr and Sr, Mr and Mrs
    RANK_DIFFERS = auto()
    NUMBER_CLASH = auto()
    NUMBER_DIFFERS = auto()
    SHARED_NUMBER = auto()
    SHARED_CODE = auto()
    SHARED_GIVEN_NAME = auto()
    RAREST_SHARED = auto()
    WORD_COUNT = auto()
    MARK_DIFFERS = auto()
    TYPO = auto()
    SHORTENED = auto()
    NICKNAME = auto()
    SOUNDS_ALIKE = auto()
    MEASURED = auto()  # both are numbers, dates or places
    NEAR_IN_RATIO = auto()
    NEAR_IN_UNITS = auto()
    NEAR_IN_SPREAD = auto()
    LENGTH = auto()
    OTHER_FIELDS = auto()  # they were paired by their kind
    LIKENESS = auto()
    FELLEGI_SUNTER = auto()  # from the context


# How far a field agrees. A variant is much alike, but has another word or number.
UNLIKE, FAINT, VARIANT, PARTLY, NEARLY, EQUAL = range(6)
LEVELS = 6
WITHIN, ACROSS = range(2)  # sources. Each has a context of its own
WHOLE_FEATURES, FIELD_FEATURES = len(Whole), len(Field)
MAX_PAIRED_FIELDS = 32  # others count only in the features of the whole records

FIELD_EVIDENCE = np.dtype(
    [("features", "<f4", FIELD_FEATURES), ("place", "<i4"), ("level", "<i4")], align=True
)
