# yaml-language-server: $schema=../schemas/pipeline.v1.json
name: shop
kafka:
  bootstrap.servers: kafka:9092
partitions: 4

# Keep these three in a pipeline of your own.
http: 0.0.0.0:6066
http_token: ${SHOAL_TOKEN}
advertise: http://${POD_IP}:6066

sources:
  store:
    topic: store-products
    id: sku
    to: products

models:
  products:
    type: entities
