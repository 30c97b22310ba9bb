"""Which fields of two sources correspond.

`fields` judges from samples, before any record is matched. `from_matches` judges from the records
that a running model has matched.
"""
