"""What tests and benchmarks share: scripted servers, real services, and made-up data."""
