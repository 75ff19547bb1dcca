//! Does to a pod what the API server's admission would, and resolves the names in it.

use std::collections::BTreeSet;

use spotwright_core::{NodeSelector, Pod, Requirement, TaintEffect, Toleration, label};

use super::PodTemplate;
use crate::objects::References;
use crate::objects::resource_list::ResourceList;
use crate::objects::security_groups::BRANCH_INTERFACE;
use crate::objects::selector::NODE_NAME;

/// What the DaemonSet controller adds to every pod, under `node.kubernetes.io/`.
const DAEMON_TOLERATIONS: [(&str, TaintEffect); 6] = [
    ("not-ready", TaintEffect::NoExecute),
    ("unreachable", TaintEffect::NoExecute),
    ("disk-pressure", TaintEffect::NoSchedule),
    ("memory-pressure", TaintEffect::NoSchedule),
    ("pid-pressure", TaintEffect::NoSchedule),
    ("unschedulable", TaintEffect::NoSchedule),
];

impl PodTemplate {
    /// The finished pod, and what its plan cannot honour.
    pub fn admit(&self, references: &References) -> (Pod, Vec<String>) {
        let (mut pod, mut caveats) = (self.pod.clone(), self.caveats.clone());
        let (mut defaults, mut overhead) = (ResourceList::default(), ResourceList::default());
        if !self.admitted {
            defaults = references.default_requests(&pod.namespace);
            match self.runtime_class.as_ref().map(|name| (name, references.runtime_class(name))) {
                Some((name, Some(class))) => {
                    overhead = class.overhead.clone();
                    pod.tolerations.extend(class.tolerations.iter().cloned());
                    if !class.nodes.is_empty() {
                        let origin = format!("RuntimeClass {name}");
                        pod.node_selectors.push(NodeSelector::new(origin, vec![class.nodes.clone()]));
                    }
                }
                Some((name, None)) => caveats.push(format!(
                    "RuntimeClass {name} is not in the input, so its overhead and node selector are not planned for"
                )),
                None => {}
            }
        }
        pod.requests = self.requests.effective(&defaults, &overhead).into_resources();

        let class = self.priority_class.as_deref();
        let priority = self.priority.or_else(|| references.priority(class));
        if let (None, Some(name)) = (priority, class) {
            caveats.push(format!(
                "PriorityClass {name} is not in the input, so the priority is taken as 0"
            ));
        }
        pod.priority = priority.unwrap_or(0);

        self.topology.apply(&mut pod, references, &mut caveats);
        for (volume, claim) in &self.claims {
            match references.volumes.nodes_for(&pod.namespace, claim, volume) {
                Ok(selectors) => pod.node_selectors.extend(selectors),
                // A manifest's claim is often yet to be made, and then its volume follows the pod.
                Err(missing) if missing.is_claim && !self.admitted => {}
                Err(missing) => caveats.push(missing.to_string()),
            }
        }
        for (volume, claim) in &self.new_claims {
            pod.node_selectors.extend(references.volumes.nodes_for_new(claim, volume));
        }
        pod.requests.volumes = self.attachments(references);
        let account = self.service_account.as_ref().filter(|_| !self.admitted);
        if account.is_some_and(|account| references.has_security_groups(&pod, account)) {
            pod.requests.extended.insert(BRANCH_INTERFACE.into(), 1);
        }

        let required = pod.node_selectors.iter_mut().flat_map(|s| &mut s.terms);
        let preferred = pod.preferred_nodes.iter_mut().map(|p| &mut p.requirements);
        required.chain(preferred).flatten().for_each(|r| name_hosts(r, references));
        (pod, caveats)
    }

    /// The block volumes that it mounts. A claim that the input says nothing of counts as one.
    fn attachments(&self, references: &References) -> Option<u32> {
        let (volumes, namespace) = (&references.volumes, &self.pod.namespace);
        let named: BTreeSet<_> = self.claims.values().collect();
        let named =
            named.into_iter().filter(|claim| volumes.attaches(namespace, claim) != Some(false));
        let new = self.new_claims.iter().filter(|(_, claim)| volumes.attaches_new(claim));
        let count = named.count() + new.count() + self.inline_volumes;
        count.try_into().ok().filter(|count| *count > 0)
    }

    /// Makes it the template of a DaemonSet.
    pub fn tolerate_as_daemon(&mut self) {
        self.pod.tolerations.extend(DAEMON_TOLERATIONS.map(|(name, effect)| {
            let mut toleration = Toleration::default();
            toleration.key = Some(format!("node.kubernetes.io/{name}"));
            toleration.effect = Some(effect);
            toleration
        }));
    }
}

/// Plans know nodes by their labels, so a rule on the node's name becomes one on its host name.
fn name_hosts(requirement: &mut Requirement, references: &References) {
    if requirement.key == NODE_NAME {
        requirement.key = label::HOSTNAME.into();
        for name in &mut requirement.values {
            if let Some(host) = references.host_names.get(name) {
                name.clone_from(host);
            }
        }
    }
}
