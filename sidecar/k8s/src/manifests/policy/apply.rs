//! Checks settings and turns them into the optimizer's policy.

use std::collections::BTreeSet;
use std::time::Duration;

use spotwright_core::{
    Bytes, CapacityType, Commitment, Coverage, Discount, Millicores, Objective, Overhead, Policy,
    Rate, UsdPerHour,
};

use super::{
    ArchSetting, CapacityTypeSetting, CommitmentSetting, DiscountSetting, ObjectiveSetting,
    OverheadSetting, PlanSettings,
};
use crate::error::quoted;
use crate::objects::annotations::preference;
use crate::quantity::parse_bytes;

/// A setting that is out of range, or at odds with another.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}: {problem}", field.escape_debug())]
pub struct SettingError {
    /// Its path under `spec`, such as `discounts.0.percentOff`.
    pub field: String,
    /// What is wrong, and what to write instead.
    pub problem: String,
}

type Checked<T> = Result<T, SettingError>;

fn refuse<T>(field: &str, problem: impl Into<String>) -> Checked<T> {
    Err(SettingError { field: field.into(), problem: problem.into() })
}

impl PlanSettings {
    /// Sets every field that is given and leaves the rest. On an error `policy` is unchanged.
    ///
    /// `timeout`, `disk`, `region` and `replicas` are no part of a [`Policy`]; the caller reads them.
    pub fn apply_to(&self, policy: &mut Policy) -> Result<(), SettingError> {
        self.timeout()?;
        self.disk()?;
        let mut new = policy.clone();
        self.apply_objective(&mut new)?;
        self.apply_choice_of_nodes(&mut new)?;
        self.apply_prices(&mut new)?;
        *policy = new;
        Ok(())
    }

    /// The `timeout` setting, parsed.
    pub fn timeout(&self) -> Result<Option<Duration>, SettingError> {
        let parse = |text: &String| match humantime::parse_duration(text) {
            Ok(duration) if !duration.is_zero() => Ok(duration),
            _ => refuse(
                "timeout",
                format!("{} is not a duration above 0; write \"2s\" or \"500ms\"", quoted(text)),
            ),
        };
        self.timeout.as_ref().map(parse).transpose()
    }

    /// The `disk` setting, parsed.
    pub fn disk(&self) -> Result<Option<Bytes>, SettingError> {
        let parse = |text: &String| match parse_bytes(text) {
            Ok(size) if size >= Bytes::from_gib(1) => Ok(size),
            _ => refuse(
                "disk",
                format!("{} is not a size of 1Gi or more; write \"100Gi\"", quoted(text)),
            ),
        };
        self.disk.as_ref().map(parse).transpose()
    }

    fn apply_objective(&self, policy: &mut Policy) -> Checked<()> {
        policy.objective = match self.objective {
            Some(ObjectiveSetting::Auto) => Objective::Auto,
            Some(ObjectiveSetting::WorkPerDollar) => Objective::WorkPerDollar,
            Some(ObjectiveSetting::Cost) => Objective::Cost,
            Some(ObjectiveSetting::Work) => Objective::Work,
            None => policy.objective,
        };
        if let Some(budget) = self.budget {
            policy.budget = Some(UsdPerHour(positive("budget", budget)?));
        }
        if let Some(percent) = self.max_premium {
            policy.max_premium = Some(not_negative("maxPremium", percent)? / 100.0);
        }
        if let Some(weight) = self.availability_weight {
            policy.availability_weight = not_negative("availabilityWeight", weight)?;
        }
        if let Some(text) = &self.prefer {
            policy.prefer = preference(text).or_else(|problem| refuse("prefer", problem))?;
        }
        for (namespace, budget) in self.namespace_budgets.iter().flatten() {
            let budget = not_negative(&format!("namespaceBudgets.{namespace}"), *budget)?;
            policy.namespace_budgets.insert(namespace.clone(), UsdPerHour(budget));
        }
        Ok(())
    }

    fn apply_choice_of_nodes(&self, policy: &mut Policy) -> Checked<()> {
        if let Some(share) = self.max_pool_share {
            let valid = share > 0.0 && share <= 1.0;
            policy.max_pool_share =
                number("maxPoolShare", share, valid, "above 0 and up to 1, such as 0.25")?;
        }
        policy.spread_replicas = self.spread_replicas.or(policy.spread_replicas);
        if let Some(all) = &self.arch {
            let name = |arch: &ArchSetting| match arch {
                ArchSetting::Amd64 => "amd64".into(),
                ArchSetting::Arm64 => "arm64".into(),
            };
            policy.architectures = not_empty("arch", all)?.iter().map(name).collect();
        }
        if let Some(all) = &self.capacity_type {
            policy.capacity_types =
                not_empty("capacityType", all)?.iter().map(|t| t.typed()).collect();
        }
        policy.overhead = match self.overhead {
            Some(OverheadSetting::Karpenter) => Overhead::Karpenter,
            Some(OverheadSetting::None) => Overhead::None,
            None => policy.overhead,
        };
        policy.unknown_cap = self.unknown_cap.unwrap_or(policy.unknown_cap);
        policy.allow_burstable = self.allow_burstable.unwrap_or(policy.allow_burstable);
        policy.include = self.include.as_ref().unwrap_or(&policy.include).clone();
        policy.exclude = self.exclude.as_ref().unwrap_or(&policy.exclude).clone();
        Ok(())
    }

    fn apply_prices(&self, policy: &mut Policy) -> Checked<()> {
        if let Some(cost) = self.node_cost {
            policy.node_cost = UsdPerHour(not_negative("nodeCost", cost)?);
        }
        if let Some(all) = &self.discounts {
            let checked = all.iter().enumerate().map(|(i, d)| d.checked(&format!("discounts.{i}")));
            policy.discounts = checked.collect::<Checked<_>>()?;
        }
        if let Some(all) = &self.commitments {
            let mut names = BTreeSet::new();
            policy.commitments.clear();
            for (i, commitment) in all.iter().enumerate() {
                if commitment.name.is_empty() || !names.insert(&commitment.name) {
                    return refuse(
                        &format!("commitments.{i}.name"),
                        "give each commitment a name of its own",
                    );
                }
                policy.commitments.push(commitment.checked(&format!("commitments.{i}"))?);
            }
        }
        Ok(())
    }
}

impl CapacityTypeSetting {
    fn typed(self) -> CapacityType {
        match self {
            Self::Spot => CapacityType::Spot,
            Self::OnDemand => CapacityType::OnDemand,
        }
    }
}

impl DiscountSetting {
    fn checked(&self, path: &str) -> Checked<Discount> {
        let mut discount = Discount::default();
        discount.instance_types = self.instance_types.clone().unwrap_or_default();
        discount.capacity_type = self.capacity_type.map(CapacityTypeSetting::typed);
        discount.rate = rate(path, self.percent_off, self.hourly_price, &discount.instance_types)?;
        Ok(discount)
    }
}

impl CommitmentSetting {
    fn checked(&self, path: &str) -> Checked<Commitment> {
        let mut commitment = Commitment::default();
        commitment.name = self.name.clone();
        commitment.instance_types = self.instance_types.clone().unwrap_or_default();
        commitment.zone = self.zone.clone();
        commitment.rate = match (self.percent_off, self.hourly_price, self.nodes) {
            (None, None, Some(_)) if commitment.instance_types.is_empty() => {
                let problem = "give instanceTypes for a capacity reservation, or else percentOff";
                return refuse(path, problem);
            }
            // A capacity reservation is billed at the on-demand price.
            (None, None, Some(_)) => Rate::Off(0.0),
            (off, price, _) => rate(path, off, price, &commitment.instance_types)?,
        };
        commitment.covers = match (self.nodes, self.vcpus, self.hourly_spend) {
            (Some(nodes), None, None) => Coverage::Nodes(nodes),
            (None, Some(vcpus), None) => Coverage::Cpu(Millicores::from_vcpus(vcpus.into())),
            (None, None, Some(spend)) => {
                Coverage::Spend(UsdPerHour(not_negative(&format!("{path}.hourlySpend"), spend)?))
            }
            _ => return refuse(path, "give exactly one of nodes, vcpus and hourlySpend"),
        };
        Ok(commitment)
    }
}

fn rate(
    path: &str,
    percent_off: Option<f64>,
    price: Option<f64>,
    types: &[String],
) -> Checked<Rate> {
    match (percent_off, price) {
        (Some(percent), None) => {
            let valid = (0.0..100.0).contains(&percent);
            Ok(Rate::Off(
                number(&format!("{path}.percentOff"), percent, valid, "from 0 to below 100")?
                    / 100.0,
            ))
        }
        (None, Some(_)) if types.is_empty() => {
            refuse(path, "hourlyPrice would price every type alike; give instanceTypes")
        }
        (None, Some(price)) => {
            Ok(Rate::Price(UsdPerHour(positive(&format!("{path}.hourlyPrice"), price)?)))
        }
        _ => refuse(path, "give exactly one of percentOff and hourlyPrice"),
    }
}

fn number(field: &str, value: f64, valid: bool, range: &str) -> Checked<f64> {
    if valid && value.is_finite() {
        Ok(value)
    } else {
        refuse(field, format!("{value} is out of range; write a number {range}"))
    }
}

fn positive(field: &str, value: f64) -> Checked<f64> {
    number(field, value, value > 0.0, "above 0")
}

fn not_negative(field: &str, value: f64) -> Checked<f64> {
    number(field, value, value >= 0.0, "from 0 up")
}

fn not_empty<'a, T>(field: &str, list: &'a [T]) -> Checked<&'a [T]> {
    if list.is_empty() {
        refuse(field, "an empty list allows no node; leave the field out")
    } else {
        Ok(list)
    }
}
