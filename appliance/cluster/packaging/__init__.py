"""What the admin host hands to hosts that have no way out: programs, the appliance itself, and models."""
