"""A run's report. It is built once, as JSON; every other form is made from that."""
