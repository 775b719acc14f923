"""Private. Pure decisions shared by the modules and the services: standard library only, no I/O, no clock."""
