---
loadtest_scenario: burst
loadtest_door: rest
loadtest_options: {}
loadtest_run_seconds: 60
loadtest_users: 10
loadtest_workers: 0
loadtest_report_dir: loadtest-report
loadtest_wait_timeout: 300
