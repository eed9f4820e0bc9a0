"""Methods that merge or split clusters, and so build a tree."""
