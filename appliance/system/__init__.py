"""This machine: its files, folders and programs."""
