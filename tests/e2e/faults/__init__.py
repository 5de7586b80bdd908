"""The fault run and the soak, which scripts/faults starts. docs/faults.md has the method."""
