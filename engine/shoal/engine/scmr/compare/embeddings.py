"""The `embedding` kind: a sentence's meaning as a unit vector. Needs the `embeddings` extra."""

from functools import cache
from typing import Any

import numpy as np

from shoal.engine.scmr.compare.folding import HINT, Reading, to_ascii
from shoal.schemas.errors import UsageError

_BANDS = (5,) * 4 + (8,) * 8  # signs in each. Short ones miss less, but their blocks fill sooner


@cache
def _loaded(kind: Any, model: str) -> Any:
    """One for the map agent and all partitions."""
    return kind(model, device="cpu")


class Embedder:
    def __init__(self, model: str) -> None:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError:
            raise UsageError(
                "a field of kind `embedding` needs the extra: pip install '.[embeddings]'"
            ) from None
        self._model = _loaded(SentenceTransformer, model)

    def embed(self, text: str) -> bytes:
        """One text at a time, as the other texts of a batch would change the last digits."""
        vector = self._model.encode(text, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vector, np.float16).tobytes()


def read_embedding(text: str, embedding: bytes) -> Reading:
    """Texts of like meaning mostly share the signs of some band, which makes a block."""
    vector = np.frombuffer(embedding, np.float16).astype(np.float32)
    bands = np.split(vector > 0, np.cumsum(_BANDS))[:-1]
    hints = "".join(
        f"{HINT}{n}:{np.packbits(band).tobytes().hex()}" for n, band in enumerate(bands)
    )
    return (to_ascii(text) or "0") + hints, tuple(vector.view(np.int32).tolist())
