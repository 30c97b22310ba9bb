"""SCMR: online entity resolution."""
