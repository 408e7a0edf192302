"""The stored formats of runs and baselines, and their migrations.

The structs here are the files' layout, and none of them is a working type. So renaming a field of `Recording`,
`Trace` or `Baseline` changes no file. A change to a struct raises its format's number, and adds a migration.
"""
