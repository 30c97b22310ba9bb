name: network
kafka:
  bootstrap.servers: localhost:9092
http: 127.0.0.1:6066

sources:
  flows:
    topic: flows
    to: kinds

models:
  kinds:
    type: clusters
    fields: [sent, received, seconds]
    window: {points: 10000, buckets: 10}   # the last 10,000 flows, clustered anew every 1,000
    labels: outliers                       # publish each flow that fits no cluster
