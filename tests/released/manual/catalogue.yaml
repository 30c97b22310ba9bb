name: catalogue
kafka:
  bootstrap.servers: localhost:9092
http: 127.0.0.1:6066

sources:
  shop:
    topic: shop-products
    id: sku
    unique: true                 # it lists no product twice
    fields:                      # `brand` is found by its name
      title: item.name
      price: {path: cents, multiply: 0.01}
    to: products
  supplier:
    topic: supplier-rows
    format: csv
    columns: [code, title, brand, price]
    id: code
    unique: true
    to: products
  warehouse:
    topic: warehouse.public.stock
    format: debezium
    id: id
    unique: true
    fields: {title: description, brand: maker}
    to: products

models:
  products:
    type: entities
    fields: {title: text, brand: text, price: number}
    priority: [shop, supplier]   # whose values the merged record prefers
