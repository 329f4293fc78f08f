"""Boosted trees as members: fitted by LightGBM, then compiled into stock Keras layers."""
