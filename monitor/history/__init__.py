"""What happened before, read back from the topics. There is no second store.

Alerts are few, so all are read, and grouped into episodes (episodes.py). Assessments and snapshots
are many, so they are read only where an episode needs them: to find its peak size and whether its
run has ended (survey.py), and to tell it again as a debrief or a recording (retelling.py).
"""
