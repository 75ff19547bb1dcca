//! The settings of a node class that rule out types or zones, as in the AWS provider's compatibility checks.

use std::collections::BTreeSet;

use serde_json::Value;
use spotwright_core::{NodeSelector, Operator, Requirement, ZoneId, label};

use super::{Class, unready};
use crate::crds::karpenter::{Ec2NodeClass, Status};
use crate::error::Error;
use crate::objects::selector::karpenter_requirements;
use crate::objects::value::{choice, given};

const FAMILY: &str = "karpenter.k8s.aws/instance-family";
const HYPERVISOR: &str = "karpenter.k8s.aws/instance-hypervisor";

impl Class {
    /// Whether its nodes can launch, and in which zones.
    pub(super) fn read_status(&mut self, kind: &str, status: &Status) {
        let mut names = BTreeSet::new();
        for subnet in &status.subnets {
            self.zones.extend(given(&subnet.zone_id).map(ZoneId).zip(given(&subnet.zone)));
            names.extend(given(&subnet.zone));
        }
        if !names.is_empty() {
            self.requirements.push(Requirement::new(label::ZONE, Operator::In, names));
        }
        self.unready = unready(kind, status);
        self.has_reservations = !status.capacity_reservations.is_empty();
    }

    /// Call it after [`Self::read_status`].
    pub(super) fn read_placement(&mut self, reservations: &[Value], group: &Option<Value>) {
        // Karpenter's status names each reservation's type and zone, but not its number of nodes.
        if self.has_reservations || !reservations.is_empty() {
            let caveat = "the node class has capacity reservations, which count only when the policy lists them as commitments";
            self.caveats.push(caveat.into());
        }
        if group.is_some() {
            self.leave_out("placementGroupSelector", "which limits types, zones and node counts");
        }
    }

    /// Which types an EC2NodeClass has an image for, and can set up as it asks.
    pub(super) fn read_compatibility(
        &mut self,
        Ec2NodeClass { spec, status, .. }: &Ec2NodeClass,
        family: &str,
    ) -> Result<(), Error> {
        let images = status.amis.iter().map(|image| karpenter_requirements(&image.requirements));
        let images: Vec<_> = images.collect::<Result<_, _>>()?;
        if images.is_empty() && spec.ami_selector_terms.iter().any(|term| term.alias.is_none()) {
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
        if spec.connection_tracking.is_some() {
            let nitro = Requirement::new(HYPERVISOR, Operator::In, ["nitro"]);
            self.require("connectionTracking", nitro);
        }
        for (option, value) in &spec.cpu_options {
            let states = [("enabled", true), ("disabled", false)];
            if !option.eq_ignore_ascii_case("nestedVirtualization") {
                self.leave_out(&format!("cpuOptions.{option}"), "which may change the vCPUs");
            } else if choice(option, value.as_str().unwrap_or_default(), &states)? == Some(true) {
                self.settings.features.insert("nested-virtualization".into());
            }
        }
        if !spec.network_interfaces.is_empty() {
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
