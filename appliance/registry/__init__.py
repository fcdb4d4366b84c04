"""Importing, pulling and uploading bundles into a store."""
