"""Sources of snapshots: recordings, replay, instrument faults and drills."""
