---
release_summary: The first release, with modules, the control plane and its role, the sandbox and the load test.
