"""Clusters of embedded sentences, beside k-means. It needs the `embeddings` extra."""

import argparse
import csv
from pathlib import Path

from sentence_transformers import SentenceTransformer
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score

from shoal.engine import StreamClusterer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with the public sets")
    with (parser.parse_args().data / "clusters/banking77_test.csv").open(newline="") as file:
        texts, intents = zip(*list(csv.reader(file))[1:], strict=True)
    vectors = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(list(texts))
    found = {
        "k-means, told the count": KMeans(len(set(intents)), random_state=0).fit_predict(vectors),
        "HDBSCAN": HDBSCAN(copy=True).fit_predict(vectors),
    }
    for detail in (0, 1):
        model = StreamClusterer(len(texts), fields={"text": "vector"}, detail=detail)
        found[f"Shoal, detail {detail}"] = model.partial_fit(vectors).predict(vectors)
    for tool, labels in found.items():
        print(
            f"| {tool} | {len(set(labels) - {-1})} | {adjusted_rand_score(intents, labels):.3f} |"
        )


if __name__ == "__main__":
    main()
