//! `spotwright serve`, through its own client, tonic and grpcurl, and the examples in `deploy/`.

mod examples;
mod grpcurl;
mod inputs;
mod limits;
mod security;
mod service;
mod stalls;
mod watch;
