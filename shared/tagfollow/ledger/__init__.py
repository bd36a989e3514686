"""The ledger, which stores records, the journal, pauses and the state of the deployment."""
