# yaml-language-server: $schema=../deploy/schemas/pipeline.v1.json
# The demo's feeds on a real broker. feed.py writes them, and deploy/compose.yaml runs both.
name: example
kafka:
  bootstrap.servers: ${KAFKA:-localhost:9092}
http: ${SHOAL_HTTP:-127.0.0.1:6066}
http_token: ${SHOAL_TOKEN}

sources:
  rides: {topic: rides, to: traffic}
  pickups: {topic: pickups, to: hotspots}
  shop: {topic: shop, id: id, to: customers}
  billing: {topic: billing, format: csv, columns: [id, name, street, town, phone], id: id, to: customers}
  helpdesk: {topic: helpdesk, format: xml, id: id, to: customers}

models:
  traffic:
    type: clusters
    fields: [x, y]
    key: city
    window: {duration: 5s, buckets: 5, time: at}
    labels: outliers
  customers:
    type: entities
  hotspots:
    type: clusters
    fields: [lat, lon]
    geo: {latitude: lat, longitude: lon}
    find: hotspots
    window: {points: 2000}
