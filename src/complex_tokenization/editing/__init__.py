"""From one model to another: cutting it short, refining it, and extending it."""
