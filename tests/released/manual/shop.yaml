name: shop
kafka:
  bootstrap.servers: ${KAFKA:-localhost:9092}

sources:
  store:
    topic: store-products
    id: sku
    unique: true
    fields:
      title: product.name
      price: {path: price_cents, multiply: 0.01}
    where: {status: active}
    to: products
  supplier:
    topic: supplier-rows
    format: csv
    columns: [sku, title, brand, price]
    id: sku
    to: products
  rides:
    topic: rides
    to: hotspots

models:
  products:
    type: entities
    fields: {title: text, brand: name, price: number}
  hotspots:
    type: clusters
    fields: [x, y]
    key: city
    window: {duration: 10m, buckets: 10, time: at}
