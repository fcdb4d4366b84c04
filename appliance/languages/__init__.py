"""What depends on a set's language. The phrases are data, in `phrases/`, and locales come from Babel."""
