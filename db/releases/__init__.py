"""What each name serves. The ledger records it, and only the modules here decide it."""
