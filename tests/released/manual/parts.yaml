# The manual's partial examples, around two sources.
name: parts
kafka:
  bootstrap.servers: kafka.example.com:9093
  security.protocol: SASL_SSL
  sasl.mechanism: SCRAM-SHA-512
  sasl.username: shoal
  sasl.password: ${file:/run/secrets/kafka}
http: 0.0.0.0:6066
http_token: ${SHOAL_TOKEN}
advertise: http://worker-1.internal:6066   # by default, this host's name and port
schema_registry:
  url: https://registry.example.com
  username: shoal
  password: ${file:/run/secrets/registry}
sources:
  rides: {topic: rides, to: hotspots}
  store:
    topic: store
    id: sku
    to: [products, goods]
    fields:
      title: product.name
      weight: {path: grams, unit: g, default: 0}
      at: {path: sold, format: "%d.%m.%Y %H:%M", timezone: Europe/Berlin}
    where:
      type: product
      country: [NO, SE]
      status: {not: [draft, test]}
      price: {min: 0, max: 10000}
      gtin: {exists: true}
models:
  hotspots:
    type: clusters
    fields: [lat, lon]
    geo: {latitude: lat, longitude: lon}
    key: city
    window: {duration: 10m, buckets: 10, time: at}
  products:
    type: entities
    fields: {title: text, gtin: identifier, price: number}
    scope: country
    must_agree: [gtin]
    priority: [store, supplier]
    synonyms: {television: [tv, telly]}
    window: {records: 300000}
  goods: {type: entities}
