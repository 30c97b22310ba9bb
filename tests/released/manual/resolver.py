from shoal.engine import EntityResolver

resolver = EntityResolver(unique_sources={"store"})
resolver.upsert("store", "17", {"title": "Blue Kettle 1.7L"})
resolver.upsert("supplier", "k9", {"name": "blue kettle 1.7 l"})

resolver.entity_of("supplier", "k9")  # 'e0', the same as for store/17
resolver.explain(("store", "17"), ("supplier", "k9")).reason
resolver.delete("store", "17")
