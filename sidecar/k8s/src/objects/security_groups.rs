//! Security groups for pods: each pod that a SecurityGroupPolicy selects takes one of its node's branch interfaces.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use spotwright_core::{Labels, Requirement};

use super::selector::label_selector;
use crate::error::Error;

/// The resource that the VPC resource controller's webhook adds to such a pod.
pub(crate) const BRANCH_INTERFACE: &str = "vpc.amazonaws.com/pod-eni";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SecurityGroupPolicySpec {
    pod_selector: Option<LabelSelector>,
    service_account_selector: Option<LabelSelector>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct SecurityGroupPolicy {
    pods: Option<Vec<Requirement>>,
    service_accounts: Option<Vec<Requirement>>,
}

impl SecurityGroupPolicy {
    pub fn read(spec: &SecurityGroupPolicySpec) -> Result<Self, Error> {
        Ok(Self {
            pods: label_selector(&spec.pod_selector)?,
            service_accounts: label_selector(&spec.service_account_selector)?,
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
