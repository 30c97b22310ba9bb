import numpy as np
from shoal.engine import StreamClusterer

rng = np.random.default_rng(0)
points = rng.normal(size=(20_000, 2)) + rng.choice([0, 20], size=(20_000, 1))

model = StreamClusterer(window=10_000).partial_fit(points)
model.predict([[0, 0], [10, 10]])  # a cluster's id, then -1 for noise
