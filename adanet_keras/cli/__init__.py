"""The `adanet-keras` binary."""
