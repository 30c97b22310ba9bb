name: demo

sources:
  rides:
    topic: rides
    to: hotspots
  store:
    topic: store
    id: sku
    unique: true
    fields: {title: track.name, artist: track.by, length: {path: track.ms, unit: ms}}
    to: songs
  radio:
    topic: radio
    format: csv
    columns: [id, title, artist, length]
    id: id
    unique: true
    to: songs
  archive:
    topic: archive
    format: xml
    id: ref
    unique: true
    fields: {artist: performer}
    to: songs

models:
  hotspots:
    type: clusters
    fields: [x, y]
    key: city
    window: {duration: 5s, buckets: 5, time: at}
  songs:
    type: entities
    fields: {title: text, artist: name, album: text, year: number, length: duration}
