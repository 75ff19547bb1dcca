//! A StatefulSet's pods differ by their volumes: each ordinal has claims of its own.

use std::collections::BTreeSet;

use super::controller::ControllerSpec;
use crate::error::Error;
use crate::objects::References;
use crate::objects::identity::Key;
use crate::objects::template::PodTemplate;
use crate::objects::value::count;
use crate::objects::volumes::Claim;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct ClaimTemplates {
    first_ordinal: u32,
    /// Each template's name and claim.
    templates: Vec<(String, Claim)>,
}

impl ClaimTemplates {
    pub fn read(spec: &ControllerSpec) -> Result<Self, Error> {
        let mut templates = Vec::new();
        for claim in &spec.volume_claim_templates {
            let missing = || Error::new("name is missing").at_field("volumeClaimTemplates");
            let name = claim.metadata.name.clone().ok_or_else(missing)?;
            templates.push((name, claim.spec.as_ref().map(Claim::of).unwrap_or_default()));
        }
        Ok(Self { first_ordinal: count("start", spec.ordinals.start)?.unwrap_or(0), templates })
    }

    /// The pods of `set` that need a node, when it wants `replicas` and the pods named `running` have one.
    ///
    /// Those whose claims exist come one by one. The rest get new volumes and are alike.
    pub fn pods(
        &self,
        set: &Key,
        template: PodTemplate,
        replicas: u32,
        running: &[&str],
        references: &References,
    ) -> Vec<(PodTemplate, u32)> {
        let mut left = replicas.saturating_sub(running.len().try_into().unwrap_or(u32::MAX));
        let ordinal = |name: &&str| name.strip_prefix(&set.name)?.strip_prefix('-')?.parse().ok();
        let running: BTreeSet<u32> = running.iter().filter_map(ordinal).collect();
        let wanted = self.first_ordinal..self.first_ordinal.saturating_add(replicas);
        let prefix = |volume: &str| format!("{volume}-{}-", set.name);
        let claimed: BTreeSet<u32> = self
            .templates
            .iter()
            .flat_map(|(volume, _)| references.volumes.ordinals(&set.namespace, &prefix(volume)))
            .filter(|ordinal| wanted.contains(ordinal) && !running.contains(ordinal))
            .collect();

        let mut pods = Vec::new();
        for ordinal in claimed.into_iter().take(left as usize) {
            let mut pod = template.clone();
            pod.claims.extend(
                self.templates.iter().map(|(v, _)| (v.clone(), format!("{}{ordinal}", prefix(v)))),
            );
            pods.push((pod, 1));
            left -= 1;
        }
        let mut fresh = template;
        for (volume, claim) in &self.templates {
            fresh.claims.remove(volume);
            fresh.new_claims.push((volume.clone(), claim.clone()));
        }
        pods.push((fresh, left));
        pods
    }
}
