"""HTTP: metrics, probes, the live page and its API."""
