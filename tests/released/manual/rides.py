import json
import random
from datetime import UTC, datetime, timedelta

rng = random.Random(1)
START = datetime(2026, 6, 1, 20, 0, tzinfo=UTC)
PLACES = {  # the station, and the airport or the harbour
    "lisbon": [(38.714, -9.122), (38.770, -9.128)],
    "oslo": [(59.911, 10.753), (59.908, 10.722)],
}
STADIUM = (38.753, -9.185)

for tenth in range(18_000):
    at, city = START + timedelta(seconds=tenth / 10), rng.choice(list(PLACES))
    places = PLACES[city] + [STADIUM] * (city == "lisbon" and at.minute >= 18)
    lat, lon = rng.choice(places)
    spread = 0.03 if rng.random() < 0.05 else 0.001  # a few are anywhere in town
    lat, lon = round(rng.gauss(lat, spread), 5), round(rng.gauss(lon, spread), 5)
    print(json.dumps({"city": city, "pickup": {"lat": lat, "lon": lon}, "at": at.isoformat()}))
