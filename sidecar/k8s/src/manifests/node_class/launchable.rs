//! The settings of a node class that rule out types or zones, as in the AWS provider's compatibility checks.

use std::collections::BTreeSet;

use spotwright_optimizer::{NodeSelector, Operator, Requirement, ZoneId, label};

use super::Class;
use crate::manifests::document::Field;
use crate::manifests::error::Error;
use crate::manifests::object::Object;
use crate::manifests::selector;

const FAMILY: &str = "karpenter.k8s.aws/instance-family";
const HYPERVISOR: &str = "karpenter.k8s.aws/instance-hypervisor";

impl Class {
    /// Where its nodes can launch.
    pub(super) fn read_placement(&mut self, object: Object) -> Result<(), Error> {
        let mut names = BTreeSet::new();
        for subnet in object.at("status.subnets")?.items()? {
            let (id, name) = (subnet.get("zoneID")?.string()?, subnet.get("zone")?.string()?);
            self.zones.extend(id.map(ZoneId).zip(name.clone()));
            names.extend(name);
        }
        if !names.is_empty() {
            self.requirements.push(Requirement::new(label::ZONE, Operator::In, names));
        }
        if object.at("spec.capacityReservationSelectorTerms")?.items()?.next().is_some() {
            self.caveats
                .push("capacity reservations are planned only as commitments in a policy".into());
        }
        if object.at("spec.placementGroupSelector")?.exists() {
            self.leave_out("placementGroupSelector", "which limits types, zones and node counts");
        }
        Ok(())
    }

    /// Which types an EC2NodeClass has an image for, and can set up as it asks.
    pub(super) fn read_compatibility(&mut self, object: Object, family: &str) -> Result<(), Error> {
        let spec = object.at("spec")?;
        let needs = |image: Field| image.get("requirements")?.each(selector::node_pool_requirement);
        let images = object.at("status.amis")?.each(needs)?;
        let aliases = spec.get("amiSelectorTerms")?.each(|term| Ok(term.get("alias")?.exists()))?;
        if images.is_empty() && aliases.contains(&false) {
            self.caveats.push(
                "its EC2NodeClass has no status.amis, so the AMIs are taken to suit every type"
                    .into(),
            );
        } else if !images.is_empty() && !images.iter().any(Vec::is_empty) {
            self.settings.launchable.push(NodeSelector::new("status.amis", images));
        }
        if family.starts_with("al2023") {
            self.require("Amazon Linux 2023", Requirement::new(FAMILY, Operator::NotIn, ["a1"]));
        }
        if spec.get("connectionTracking")?.exists() {
            self.require(
                "connectionTracking",
                Requirement::new(HYPERVISOR, Operator::In, ["nitro"]),
            );
        }
        for option in spec.get("cpuOptions")?.entries()? {
            if !option.name().eq_ignore_ascii_case("nestedVirtualization") {
                self.leave_out(
                    &format!("cpuOptions.{}", option.key()?),
                    "which may change the vCPUs",
                );
            } else if option.choice(&[("enabled", true), ("disabled", false)])? == Some(true) {
                self.settings.features.insert("nested-virtualization".into());
            }
        }
        if spec.get("networkInterfaces")?.items()?.next().is_some() {
            self.leave_out("networkInterfaces", "which limits types, pods and EFAs");
        }
        Ok(())
    }

    fn require(&mut self, origin: &str, rule: Requirement) {
        self.settings.launchable.push(NodeSelector::new(origin, vec![vec![rule]]));
    }

    pub(super) fn leave_out(&mut self, setting: &str, effect: &str) {
        self.unmodelled.push(format!("plans do not model its node class's {setting}, {effect}"));
    }
}
