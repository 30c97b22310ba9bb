name: demo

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
