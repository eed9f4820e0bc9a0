"""First centres, and the weighted samples that they are found on."""
