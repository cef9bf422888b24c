"""The compiler settings of the models' inner loops."""

from numba import njit
from numba.extending import register_jitable

# Sums may be regrouped, which lets loops over instruments use vector instructions. NaN still
# marks a lost reading, and each unit's arithmetic is its own whatever the batch.
_ARITHMETIC = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}

compiled = njit(cache=True, **_ARITHMETIC)
# A part of compiled loops, which makes no array. Counting its arrays' references, as the
# compiler's runtime would, costs several times its arithmetic.
inner = register_jitable(_nrt=False, **_ARITHMETIC)
