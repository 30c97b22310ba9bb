import json
import random

rng = random.Random(1)
KINDS = {  # typical bytes sent, bytes received and seconds
    "web": (2_000, 60_000, 1.5),
    "dns": (70, 160, 0.02),
    "video": (30_000, 9_000_000, 60),
    "upload": (4_000_000, 900, 200),
}

for n in range(40_000):
    kind = rng.choices(list(KINDS), [50, 35, 10, 5 if n >= 30_000 else 0])[0]
    sent, received, seconds = (usual * rng.lognormvariate(0, 0.2) for usual in KINDS[kind])
    sizes = {"sent": round(sent), "received": round(received), "seconds": round(seconds, 4)}
    print(json.dumps({"flow": f"{kind}-{n}", **sizes}))
