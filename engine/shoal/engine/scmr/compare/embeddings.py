"""The `embedding` kind: a sentence's meaning as a unit vector. Needs the `embeddings` extra."""

import numpy as np

from shoal.engine.scmr.compare.folding import HINT, Reading, to_ascii
from shoal.schemas.errors import UsageError

_BANDS, _BAND_BITS = 8, 8


class Embedder:
    def __init__(self, model: str) -> None:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError:
            raise UsageError(
                "a field of kind `embedding` needs the extra: pip install '.[embeddings]'"
            ) from None
        self._model = SentenceTransformer(model, device="cpu")

    def embed(self, text: str) -> bytes:
        """One text at a time, as the other texts of a batch would change the last digits."""
        vector = self._model.encode(text, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vector, np.float16).tobytes()


def read_embedding(text: str, embedding: bytes) -> Reading:
    """Texts of like meaning mostly share the signs of some band, which makes a block."""
    vector = np.frombuffer(embedding, np.float16).astype(np.float32)
    signs = np.packbits(vector[: _BANDS * _BAND_BITS] > 0).reshape(_BANDS, -1)
    hints = "".join(f"{HINT}{band}:{row.tobytes().hex()}" for band, row in enumerate(signs))
    return (to_ascii(text) or "0") + hints, tuple(vector.view(np.int32).tolist())
