"""Each check reads the evidence, and yields only what that proves."""
