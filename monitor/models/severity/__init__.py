"""Names, sizes and onsets from a Bayesian network (the third paper).

    scenario -> size --+
    onset -------------+--> each instrument's history since before the onset
    variant, pace -----+

A leaf is one instrument's history, in slices that lengthen with age. It is a multivariate Student
t around the course that training found for the fault. Its covariance holds the unit's own noise,
the error of that course, and the errors that all its slices share: the baseline's, and the
instrument's gain on a plant that is not the simulator. A lost leaf drops out. A second fault adds
its course to the first one's, and a manoeuvre adds a free movement along the plant's modes.

`network` holds the courses, and `evidence` the readings. `covariance` and `leaves` give the
likelihood, which `fitting` and `climbing` integrate over size, onset and pace, and `misfit` tests.
`transient` remembers the slices, and `posterior` ranks the hypotheses. Start at `tracker`, which
takes a transient through a `search` to a `conclusion` at each look.
"""
