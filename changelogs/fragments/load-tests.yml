minor_changes:
  - loadtest - the scenario ``watch`` audits a fleet while another program makes the load, and says which checks it cannot make.
  - loadtest - ``muster.loadtest.attach_audit`` adds the audit to your own locustfile.
  - loadtest - the scenario ``capacity`` finds the highest rate that meets the thresholds, and says what ran out first.
  - loadtest - the verdict says so if most calls were refused. The exit code is unchanged, so set ``--max-refused-percent`` to fail such a run.
  - loadtest - ``--baseline`` and the role's ``loadtest_baseline`` fail a run that is worse than a stored report.
  - loadtest - ``--fault`` causes one of the sandbox's faults during a run.
  - loadtest - Locust's web page shows the live audit and the verdict, with a link to the report.
