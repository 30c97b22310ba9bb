"""The Faust Table that holds every model's state, and what keeps that state right."""
