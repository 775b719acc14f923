"""The course of one run, in the process that audits it."""
