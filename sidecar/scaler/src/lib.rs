//! Internal to Spotwright: the PredictiveScaler controller.
