"""The wire format of the Agones SDK. `make protos` generates the code here."""
