"""The critic's rules for what the reporter writes."""
