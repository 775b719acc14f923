"""Private. The work of the manifests module. A bundle is all that the files of one task describe."""
