"""A model with a scope, spread over the partitions of a pipeline.

- All rows come to the model's home partition. Its directory knows where each record is, and so
  settles keys, redrives and a table's changes as a model on one partition would.
- Every partition has a part, which decides the records of some scopes.
- They talk by memos. One that is sent is received, once, and one sender's come in order.
- At most one part holds a record, and only that one publishes its link. A record moves by way of
  the directory, and only after its part has let it go. So no order of commits leaves a wrong link.
- A part sends back a write for a record that has left. The directory sends it on if it is the
  record's latest.
"""
