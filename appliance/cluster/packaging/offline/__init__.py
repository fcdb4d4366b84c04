"""The offline bundle: all that a site with no internet needs, in one folder."""
