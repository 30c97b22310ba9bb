"""The `embedding` kind, which needs its extra."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from shoal.engine import EntityResolver
from shoal.engine.stores import MemoryStore
from shoal.schemas.errors import UsageError
from tests.engine.scmr.replica import groups


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(UsageError, match=r"\[embeddings\]"):
        EntityResolver(fields={"title": "embedding"})


ENGLISH = ["Black leather wallet", "Wooden chair for children", "Red running shoes"]
GERMAN = ["Schwarze Geldbörse aus Leder", "Holzstuhl für Kinder", "Rote Laufschuhe"]


class Translator:
    """Gives a title and its translation a cosine of about 0.96."""

    def __init__(self, *_, **__):
        pass

    def encode(self, text, **_):
        at = (ENGLISH + GERMAN).index(text)
        vector = np.random.default_rng(at % 3).normal(size=384)
        vector += 0.2 * np.random.default_rng(9 + at).normal(size=384)
        return vector / np.linalg.norm(vector)


@pytest.mark.parametrize("model", ["made up", "real"])
def test_titles_match_by_meaning_across_languages(model, monkeypatch):
    if model == "made up":
        library = SimpleNamespace(SentenceTransformer=Translator)
        monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    pytest.importorskip("sentence_transformers")
    store, settings = MemoryStore(), {"unique_sources": {"en", "de"}, "fields": {"t": "embedding"}}
    for source, titles in (("en", ENGLISH), ("de", GERMAN)):
        resolver = EntityResolver(store=store, **settings)
        resolver.upsert_many((source, f"{source}{i}", {"t": t}) for i, t in enumerate(titles))
    assert groups(resolver) == [["de0", "en0"], ["de1", "en1"], ["de2", "en2"]]
