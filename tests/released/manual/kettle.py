import json
import sys

latest = {message["key"]: message["value"] for message in map(json.loads, sys.stdin)}
entities = [entity for entity in latest.values() if entity]
print(sum(entity["size"] for entity in entities), "records,", len(entities), "entities")
for entity in entities:
    if "kettle" in entity["record"]["title"].lower():
        print(sorted(f"{member['source']}/{member['id']}" for member in entity["members"]))
        print(json.dumps(entity["record"], sort_keys=True))
