"""The reader: recordings as people save them, to snapshots."""
