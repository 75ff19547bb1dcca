//! `spotwright experiment` on two real control planes, and its page in Chromium.

mod page;
mod smoke;
