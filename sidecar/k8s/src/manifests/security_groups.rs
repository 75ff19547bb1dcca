//! Security groups for pods: each pod that a SecurityGroupPolicy selects takes one of its node's branch interfaces.

use spotwright_optimizer::{Labels, Requirement};

use crate::manifests::error::Error;
use crate::manifests::object::Object;
use crate::manifests::selector::label_selector;

/// The resource that the VPC resource controller's webhook adds to such a pod.
pub(crate) const BRANCH_INTERFACE: &str = "vpc.amazonaws.com/pod-eni";

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct SecurityGroupPolicy {
    pods: Option<Vec<Requirement>>,
    service_accounts: Option<Vec<Requirement>>,
}

impl SecurityGroupPolicy {
    pub fn read(object: Object) -> Result<Self, Error> {
        let spec = object.at("spec")?.without_slips(&["podSelector", "serviceAccountSelector"])?;
        Ok(Self {
            pods: label_selector(spec.get("podSelector")?)?,
            service_accounts: label_selector(spec.get("serviceAccountSelector")?)?,
        })
    }

    /// A policy needs a selector, and a pod must meet each that it has. An unknown account is taken to.
    pub fn selects(&self, pod: &Labels, account: Option<&Labels>) -> bool {
        let meets = |rules: &Option<Vec<Requirement>>, labels: &Labels| {
            rules.iter().flatten().all(|rule| rule.matches(labels))
        };
        (self.pods.is_some() || self.service_accounts.is_some())
            && meets(&self.pods, pod)
            && account.is_none_or(|labels| meets(&self.service_accounts, labels))
    }
}
