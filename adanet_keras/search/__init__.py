"""The AdaNet loop, its time budget and its run directory."""
