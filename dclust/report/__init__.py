"""What the segments are like, in figures and words, and `report.html`."""
