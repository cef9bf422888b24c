"""From recordings to a model bundle: data set, training, evaluation and studies."""
