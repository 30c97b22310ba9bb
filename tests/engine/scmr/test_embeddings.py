"""The `embedding` kind, which needs its extra."""

import sys

import pytest

from shoal.engine import EntityResolver
from shoal.engine.stores import MemoryStore
from shoal.schemas.errors import UsageError
from tests.engine.scmr.replica import groups


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(UsageError, match=r"\[embeddings\]"):
        EntityResolver(fields={"title": "embedding"})


def test_titles_match_by_meaning_across_languages():
    pytest.importorskip("sentence_transformers")
    store, settings = MemoryStore(), {"unique_sources": {"en", "de"}, "fields": {"t": "embedding"}}
    english = ["Black leather wallet", "Wooden chair for children", "Red running shoes"]
    german = ["Schwarze Geldbörse aus Leder", "Holzstuhl für Kinder", "Rote Laufschuhe"]
    for source, titles in (("en", english), ("de", german)):
        resolver = EntityResolver(store=store, **settings)
        resolver.upsert_many((source, f"{source}{i}", {"t": t}) for i, t in enumerate(titles))
    assert groups(resolver) == [["de0", "en0"], ["de1", "en1"], ["de2", "en2"]]
