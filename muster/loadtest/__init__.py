"""The load-test harness behind `muster loadtest` and the locustfiles: it calls, records, audits and reports."""
