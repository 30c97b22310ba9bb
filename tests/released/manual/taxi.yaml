name: taxi
kafka:
  bootstrap.servers: localhost:9092
http: 127.0.0.1:6066

sources:
  rides:
    topic: rides
    fields: {lat: pickup.lat, lon: pickup.lon}
    to: hotspots

models:
  hotspots:
    type: clusters
    fields: [lat, lon]
    geo: {latitude: lat, longitude: lon}              # sizes in metres, outlines as GeoJSON
    key: city                                         # one clustering for each city
    window: {duration: 10m, buckets: 10, time: at}    # ten minutes, moving on each minute
