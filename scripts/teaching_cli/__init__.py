"""The `policy-teach` command."""
