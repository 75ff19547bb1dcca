//! Internal to Spotwright: one stimulus on two clusters.
