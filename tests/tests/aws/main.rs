//! The live market: the real SDK over HTTP, against moto and against a stand-in for what moto lacks.
#![cfg(feature = "aws")]

mod doctor;
mod environment;
mod faults;
mod fetch;
mod moto;
mod serve;
mod week;
