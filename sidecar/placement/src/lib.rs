//! Internal to Spotwright: the scheduler extender and in-place resizing.
