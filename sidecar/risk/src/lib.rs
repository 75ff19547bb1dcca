//! Internal to Spotwright: failure and demand models, and the agent that acts on them.
