"""Which fields of two sources correspond, judged from their names and sample values."""
