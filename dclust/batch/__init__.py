"""Commands that run once: fit, predict, evaluate and the demo."""
