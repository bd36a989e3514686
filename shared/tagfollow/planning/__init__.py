"""Pure functions that turn a resource, its ledger record and the policy into a plan."""
