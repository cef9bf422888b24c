"""From a transient's first sign to its name, size and onset, with the Bayesian network.

`tracker` leads. It takes a `sight` of each transient that is due, multiplies the `network`'s leaves
into its `beam`, reads a verdict from the `posterior`, and has `check` test it for `novelty` and
for recovery. Where it fails, `revision` calls for a new `search`.

Every step takes many transients at once, and must give each the very bits that it would get alone.
So no sum runs across transients, or has its order set by the size of the batch.
"""
