import json
import sys

events, snapshots = ([json.loads(line)["value"] for line in open(path)] for path in sys.argv[1:])
clusters = {(s["points_seen"], c["id"]): c for s in snapshots for c in s["clusters"]}
for event in events:
    if event["type"] == "born" and event["points_seen"] > 10_000:  # the first window is all new
        sent, received, seconds = clusters[event["points_seen"], event["cluster"]]["center"]
        print(
            f"New by flow {event['points_seen']}: {sent / 1e6:.0f} MB sent in {seconds / 60:.0f} min"
        )
