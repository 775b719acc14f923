"""Private. What the doctor playbook and `muster status` report as wrong."""
