"""Methods that count the rows in the cells of a grid."""
