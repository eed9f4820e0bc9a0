"""Input past these limits is refused."""

MOST_COLUMNS = 20_000
MOST_SPARSE_COLUMNS = 2**31 - 1
MOST_CLUSTERS = 100_000
MOST_EXPLAINED_CLUSTERS = 50
"""With more, a fit has no rules and no stability."""
MOST_SIZED_CLUSTERS = 500
MOST_OUTLIERS = 0.5
"""As a share of the weight."""

LARGEST_VALUE = 1e100
LARGEST_WEIGHT = 1e80
"""Together these keep every weighted sum of squares inside float64."""
SMALLEST_RANGE = 1e-100
SMALLEST_WEIGHT = 1e-80
"""For the widest column and the heaviest row. Together these keep such a sum from becoming 0."""

MOST_LEVELS = 100
MOST_COUNTED_LEVELS = 1_000
"""Of a category whose rare levels are pooled."""
MOST_PCA_COLUMNS = 2_048
LONGEST_NAME = 200
"""Of a segment."""
LONGEST_LINE = 8 * 2**20

MOST_CELLS = 2_000_000
"""Of a contingency table, or of a grid."""
MOST_K_TRIED = 1_000
