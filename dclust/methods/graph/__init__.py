"""Methods that cluster by how alike rows are: through a graph or a kernel."""
