//! The optimizer through its public API, on small made-up markets.

mod brute_force;
mod by_hand;
mod cases;
mod checker;
mod commitments;
mod defaults;
mod earlier;
mod explain;
mod fixture;
mod hostile;
mod ilp;
mod karpenter_model;
mod monotonic;
mod moves;
mod optimality;
mod oracle;
mod property;
mod random;
mod rules;
mod soundness;
