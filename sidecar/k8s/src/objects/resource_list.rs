//! Amounts by resource name, as `requests`, `limits` and `capacity` hold them.

use std::collections::BTreeMap;

use spotwright_core::{Bytes, Millicores, Resources};

use super::value::parse;
use crate::crds::karpenter::Quantities;
use crate::error::{Error, quoted};
use crate::quantity::{parse_bytes, parse_count, parse_cpu};

const CPU: &str = "cpu";
const MEMORY: &str = "memory";
const STORAGE: &str = "ephemeral-storage";

/// CPU is in millicores. Unlike [`Resources`] it tells an amount of 0 from none, which defaulting needs.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct ResourceList(BTreeMap<String, u64>);

impl ResourceList {
    /// Reads a node's or a NodePool's list, in which any name may stand.
    pub fn read<'a>(list: impl Into<Option<&'a Quantities>>) -> Result<Self, Error> {
        let mut amounts = BTreeMap::new();
        for (key, quantity) in list.into().into_iter().flatten() {
            let (name, text) = (standard_name(key).unwrap_or(key), &quantity.0);
            let amount = match name {
                _ if is_cpu(name) => parse(key, text, parse_cpu)?.map(|cpu| cpu.0),
                _ if is_bytes(name) => parse(key, text, parse_bytes)?.map(|bytes| bytes.0),
                _ => parse(key, text, parse_count)?,
            };
            amounts.extend(amount.map(|amount| (name.into(), amount)));
        }
        Ok(Self(amounts))
    }

    /// Reads a container's list, in which a name that is not standard needs a domain.
    pub fn read_requested(list: &Option<Quantities>) -> Result<Self, Error> {
        let is_valid = |name: &str| {
            standard_name(name).is_some() || name.starts_with("hugepages-") || name.contains('/')
        };
        if let Some((name, quantity)) = list.iter().flatten().find(|(name, _)| !is_valid(name)) {
            let error = Error::new(format!(
                "{} is not a resource; choose from {CPU}, {MEMORY}, {STORAGE}, hugepages-SIZE or a name with a domain, such as {}",
                quoted(name),
                Resources::NVIDIA_GPU
            ));
            return Err(error.at_value(name, &quantity.0));
        }
        Self::read(list)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes from `defaults` the resources that have no amount yet.
    pub fn or(mut self, defaults: &Self) -> Self {
        for (name, amount) in &defaults.0 {
            self.0.entry(name.clone()).or_insert(*amount);
        }
        self
    }

    pub fn plus(self, other: &Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    pub fn max(self, other: &Self) -> Self {
        self.combine(other, Ord::max)
    }

    fn combine(mut self, other: &Self, both: fn(u64, u64) -> u64) -> Self {
        for (name, amount) in &other.0 {
            let own = self.0.entry(name.clone()).or_default();
            *own = both(*own, *amount);
        }
        self
    }

    pub fn take(&mut self, name: &str) -> Option<u64> {
        self.0.remove(name)
    }

    pub fn take_cpu(&mut self) -> Option<Millicores> {
        self.take(CPU).map(Millicores)
    }

    pub fn take_memory(&mut self) -> Option<Bytes> {
        self.take(MEMORY).map(Bytes)
    }

    pub fn into_amounts(self) -> BTreeMap<String, u64> {
        self.0
    }

    pub fn into_resources(mut self) -> Resources {
        let (cpu, memory) = (self.take_cpu(), self.take_memory());
        let mut resources = Resources::new(cpu.unwrap_or_default(), memory.unwrap_or_default());
        resources.ephemeral_storage = Bytes(self.take(STORAGE).unwrap_or(0));
        resources.pods = self.take("pods").map(|pods| pods.try_into().unwrap_or(u32::MAX));
        resources.extended = self.0.into_iter().filter(|(_, amount)| *amount > 0).collect();
        resources
    }
}

fn standard_name(name: &str) -> Option<&'static str> {
    [CPU, MEMORY, STORAGE].into_iter().find(|standard| standard.eq_ignore_ascii_case(name))
}

/// A quota puts `requests.` or `limits.` before a name.
pub(crate) fn is_cpu(name: &str) -> bool {
    matches!(name, CPU | "requests.cpu" | "limits.cpu")
}

pub(crate) fn is_bytes(name: &str) -> bool {
    let own = name.trim_start_matches("requests.").trim_start_matches("limits.");
    matches!(own, MEMORY | STORAGE | "storage")
        || own.starts_with("hugepages-")
        || own.ends_with("/requests.storage")
}
