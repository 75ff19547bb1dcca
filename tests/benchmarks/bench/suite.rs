//! The markets and workloads that are measured.

use std::path::PathBuf;

use spotwright_optimizer::{Market, Request};
use spotwright_tests::paper;
use spotwright_tests::shapes::{Trace, chosen_seeds};

pub struct NamedMarket {
    pub name: &'static str,
    /// What to give `--market`.
    pub path: Option<PathBuf>,
    pub market: Market,
}

pub fn markets() -> [NamedMarket; 2] {
    [("bundled", None), ("ireland", Some(paper::ireland_offers()))].map(|(name, path)| {
        NamedMarket { name, market: spotwright_market::load(path.as_deref(), None).unwrap(), path }
    })
}

/// Each draw of 10,000 pods is followed by that of 100,000 in the same shapes.
pub fn traces() -> Vec<(String, Request)> {
    let mut all = Vec::new();
    let mut add = |name, workloads| {
        let mut request = Request::default();
        request.workloads = workloads;
        all.push((name, request));
    };
    for trace in Trace::ALL {
        let shapes = trace.read();
        for seed in chosen_seeds().unwrap_or(1..4) {
            for thousands in [10, 100] {
                let name = format!("{}-seed{seed}-{thousands}k", trace.name());
                add(name, shapes.draw(100, thousands * 1000, seed));
            }
        }
        if trace == Trace::Alibaba {
            add("alibaba-whole".into(), shapes.whole());
        }
    }
    all
}
