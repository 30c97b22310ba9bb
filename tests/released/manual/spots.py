import json
import sys
from datetime import UTC, datetime

lines = []
for message in map(json.loads, sys.stdin):
    snapshot = message["value"]
    end = datetime.fromtimestamp(snapshot["window"]["end"] / 1000, UTC).strftime("%H:%M")
    for cluster in snapshot["clusters"] if end in sys.argv else []:
        lat, lon = cluster["center"]
        lines.append(f"{end} {message['key']} at {lat:.3f}, {lon:.3f}: {cluster['points']} rides")
print(*sorted(lines), sep="\n")
