//! Internal to Spotwright: asks Prometheus.
