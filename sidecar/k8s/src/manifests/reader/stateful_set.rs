//! A StatefulSet's pods differ by their volumes: each ordinal has claims of its own.

use std::collections::BTreeSet;

use crate::manifests::context::Context;
use crate::manifests::document::Field;
use crate::manifests::error::Error;
use crate::manifests::object::Key;
use crate::manifests::pod::Draft;
use crate::manifests::volumes::Claim;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct ClaimTemplates {
    first_ordinal: u32,
    /// Each template's name and claim.
    templates: Vec<(String, Claim)>,
}

impl ClaimTemplates {
    pub fn read(spec: Field) -> Result<Self, Error> {
        let templates = spec.get("volumeClaimTemplates")?.each(|template| {
            let name = template.at("metadata.name")?.required_text()?;
            Ok((name.into(), Claim::read(template.get("spec")?)?))
        })?;
        Ok(Self { first_ordinal: spec.at("ordinals.start")?.count()?.unwrap_or(0), templates })
    }

    /// The pods of `set` that need a node, when it wants `replicas` and the pods named `running` have one.
    ///
    /// Those whose claims exist come one by one. The rest get new volumes and are alike.
    pub fn pods(
        &self,
        set: &Key,
        template: Draft,
        replicas: u32,
        running: &[&str],
        context: &Context,
    ) -> Vec<(Draft, u32)> {
        let mut left = replicas.saturating_sub(running.len().try_into().unwrap_or(u32::MAX));
        let ordinal = |name: &&str| name.strip_prefix(&set.name)?.strip_prefix('-')?.parse().ok();
        let running: BTreeSet<u32> = running.iter().filter_map(ordinal).collect();
        let wanted = self.first_ordinal..self.first_ordinal.saturating_add(replicas);
        let prefix = |volume: &str| format!("{volume}-{}-", set.name);
        let claimed: BTreeSet<u32> = self
            .templates
            .iter()
            .flat_map(|(volume, _)| context.volumes.ordinals(&set.namespace, &prefix(volume)))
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
