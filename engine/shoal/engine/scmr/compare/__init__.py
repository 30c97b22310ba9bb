"""From two records to the log-odds that they are one thing."""
