//! Internal to Spotwright: the optimizer and the agents over recorded traces.
