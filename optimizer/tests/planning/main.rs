//! The optimizer through its public API, on small made-up markets.

mod brute_force;
mod by_hand;
mod cases;
mod checker;
mod explain;
mod fixture;
mod hostile;
mod ilp;
mod karpenter_model;
mod optimality;
mod property;
mod random;
mod rules;
mod soundness;
