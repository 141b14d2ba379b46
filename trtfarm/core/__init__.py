"""What every floor shares: ids, digests, errors, settings, diagnostics and toolchains."""
