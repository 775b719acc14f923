"""A run's report. `data.py` builds it once, as JSON, and every other form is made from that."""
