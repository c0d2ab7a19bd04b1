"""Imports results that users already have, and converts them to tokenpace's definitions.

Each tool has one module, which `importer.IMPORTERS` lists.
"""
