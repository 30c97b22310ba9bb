name: shop
kafka: {bootstrap.servers: "${KAFKA:-localhost:9092}"}
sources:
  store: {topic: store-products, id: sku, unique: true, to: products}
  supplier: {topic: supplier-rows, format: csv, columns: [sku, title, price], id: sku, to: products}
  rides: {topic: rides, to: hotspots}
models:
  products: {type: entities}
  hotspots: {type: clusters, fields: [x, y], key: city, window: {duration: 10m, time: at}}
