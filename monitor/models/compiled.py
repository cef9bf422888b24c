"""The compiler settings of the models' inner loops."""

from numba import njit

# Sums may be regrouped, which lets loops over instruments use vector instructions. NaN still
# marks a lost reading, and each unit's arithmetic is its own whatever the batch.
compiled = njit(cache=True, fastmath={"reassoc", "contract", "arcp", "nsz"}, error_model="numpy")
