"""Programs for working on Muster. They are not shipped."""
