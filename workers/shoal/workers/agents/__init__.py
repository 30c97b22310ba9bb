"""The running worker: Faust agents, what each holds, and the loop that commits their work."""
