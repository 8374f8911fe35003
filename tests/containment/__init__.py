"""The boundary: what a hostile program in a sandbox cannot reach."""
