import json
import random

rng = random.Random(1)
BRANDS = ["Nordvik", "Calloway", "Brandt", "Okada", "Ferro", "Lumen", "Aster", "Marlow"]
STYLES = ["Steel", "Compact", "Classic", "Cordless", "Digital", "Ceramic", "Retro", "Quiet"]
THINGS = ["Toaster", "Blender", "Grinder", "Mixer", "Juicer", "Steamer", "Scale", "Grill"]

products = [("Glass Kettle KX-170", "Nordvik", 3950)]
for model in rng.sample(range(1000, 9999), 299):
    title = f"{rng.choice(STYLES)} {rng.choice(THINGS)} {rng.choice('ABCDEFG')}X-{model}"
    products.append((title, rng.choice(BRANDS), rng.randrange(900, 30000, 10)))

shop, supplier, warehouse = [], [], []
for n, (title, brand, cents) in enumerate(products):
    shop.append(
        json.dumps({"sku": f"S{n}", "item": {"name": title}, "brand": brand, "cents": cents})
    )
    if n % 5 != 1:
        supplier.append(
            f"{7000 + n},{title.upper().replace('-', ' ')},{brand.upper()},{cents / 100}"
        )
    if n % 5 != 2:
        row = {"id": 100 + n, "description": f"{brand} {title}", "maker": brand}
        warehouse.append(json.dumps({"op": "r", "before": None, "after": row}))

for name, lines in ("shop.jsonl", shop), ("supplier.csv", supplier), ("warehouse.jsonl", warehouse):
    with open(name, "w") as file:
        print(*lines, sep="\n", file=file)
