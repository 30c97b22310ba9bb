"""A Splink model for songs, trained with no labels, as a careful user would write it."""

import re

import pandas
import splink.comparison_level_library as levels
import splink.comparison_library as comparisons
from anyascii import anyascii
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

from shoal.schemas.values.durations import parse_duration_s
from shoal.schemas.values.text import is_placeholder

NAMES = {
    "name": "title",
    "song": "title",
    "performer": "artist",
    "release": "album",
    "track": "number",
}


def words(text):
    return re.findall("[a-z]+|[1-9][0-9]*", anyascii(text).lower())


def clean(id, record):
    """Sources pack title, artist and album together in their own ways, so words are pooled too."""
    fields = {NAMES.get(n, n): str(v) for n, v in record.fields.items() if not is_placeholder(v)}
    texts = {name: words(fields.get(name, "")) for name in ("title", "artist", "album")}
    pooled = sorted({word for text in texts.values() for word in text if not word.isdigit()})
    longest = sorted(pooled, key=len, reverse=True) + [None] * 3
    seconds = parse_duration_s(fields.get("length"))
    if seconds:
        seconds = seconds / 1000 if seconds > 10_000 else seconds * 60 if seconds < 20 else seconds
    return {
        "unique_id": id,
        "source_dataset": record.source,
        **{name: " ".join(text) or None for name, text in texts.items()},
        "words": pooled,
        **{f"long{i}": longest[i] for i in range(3)},
        "seconds": round(seconds) if seconds else None,
        "number": fields.get("number", "").lstrip("0") or None,
        "year": fields.get("year", "")[-2:] or None,
    }


def graded(name, *conditions):
    steps = [levels.NullLevel(name), *map(levels.CustomLevel, conditions), levels.ElseLevel()]
    return comparisons.CustomComparison(steps, name)


def text(name):
    left, right = f"{name}_l", f"{name}_r"
    within = f"contains({left}, {right}) or contains({right}, {left})"
    return graded(
        name, f"{left} = {right}", within, f"jaro_winkler_similarity({left}, {right}) > 0.9"
    )


OVERLAP = "len(list_intersect(words_l, words_r)) / greatest(len(words_l), len(words_r), 1)"
SETTINGS = SettingsCreator(
    link_type="link_only",
    comparisons=[
        graded("words", *(f"{OVERLAP} >= {share}" for share in (0.95, 0.8, 0.65, 0.5, 0.3))),
        text("title"),
        graded("seconds", "abs(seconds_l - seconds_r) <= 1", "abs(seconds_l - seconds_r) <= 5"),
        comparisons.ExactMatch("number"),
        comparisons.ExactMatch("year"),
    ],
    blocking_rules_to_generate_predictions=[
        *(block_on(name) for name in ("title", "artist", "album", "long0")),
        block_on("long1", "long2"),
        block_on("seconds", "number"),
    ],
)


class SplinkJob:
    """The whole job: cleaning, training, scoring and clustering."""

    def __init__(self, records):
        self.frame = pandas.DataFrame([clean(i, record) for i, record in enumerate(records)])
        self.database, sources = DuckDBAPI(), sorted({record.source for record in records})
        self.table = self.database.register(self.frame)
        self.linker = linker = Linker(self.table, SETTINGS, log_level="ERROR")
        train = linker.training
        train.estimate_probability_two_random_records_match([block_on("words")], recall=0.5)
        train.estimate_u_using_random_sampling(max_pairs=1e6, seed=1)
        # Training needs pairs across sources, so two of them must have both fields.
        numbered = self.frame.dropna(subset=["seconds", "number"])["source_dataset"].nunique() > 1
        for rule in (block_on("seconds", "number" if numbered else "year"), block_on("title")):
            train.estimate_parameters_using_expectation_maximisation(rule)
        self.scored = linker.inference.predict(threshold_match_probability=0.05)
        self.sources = sources

    def entities(self, threshold):
        clusters = self.linker.clustering.cluster_using_single_best_links(
            self.scored, self.sources, threshold_match_probability=threshold
        )
        return clusters.as_pandas_dataframe().sort_values("unique_id")["cluster_id"].tolist()

    def score_one(self, id, record):
        new = pandas.DataFrame([clean(id, record)]).astype(self.frame.dtypes, errors="ignore")
        new = self.database.register(new)
        return self.linker.inference.predict_between(self.table, new).as_record_list()
