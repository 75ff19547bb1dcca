//! The settings of Karpenter and of the VPC CNI that change what a node holds or costs.

use serde_json::Value;
use spotwright_optimizer::{NodeClass, NodePool, Request, label};

use crate::manifests::document::Field;
use crate::manifests::error::{Error, quoted};
use crate::manifests::object::Object;

/// What Karpenter's Deployment and the DaemonSet aws-node say. The default is that of an input with neither.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ClusterSettings {
    reserved_interfaces: u32,
    limited_by_addresses: bool,
    memory_overhead: Option<f64>,
    /// True when a Karpenter runs without the feature gate NodeOverlay.
    pub ignores_overlays: bool,
    /// `PREFERENCE_POLICY=Ignore`.
    pub ignores_preferences: bool,
    relaxes_min_values: bool,
    /// Settings whose values cannot be seen, each as a clause.
    pub unmodelled: Vec<String>,
}

impl ClusterSettings {
    /// Reads a Deployment or a DaemonSet. Any but Karpenter's and aws-node gives the default.
    pub fn of(object: &Value) -> Result<Self, Error> {
        Object::with_json(object, "Deployment", Self::read)
    }

    pub(crate) fn read(object: Object) -> Result<Self, Error> {
        let app = object.at("metadata.labels")?.get("app.kubernetes.io/name")?.text()?;
        let mut settings = Self::default();
        match (object.kind, object.name()?, app) {
            ("Deployment", "karpenter", _) | ("Deployment", _, Some("karpenter")) => {
                settings.read_karpenter(Program::first_of(object, "Karpenter")?)?;
            }
            ("DaemonSet", "aws-node", _) => {
                // Another CNI's install guide parks aws-node behind a selector that no node meets.
                let is_parked = object
                    .at("spec.template.spec.nodeSelector")?
                    .entries()?
                    .any(|rule| rule.name() != label::OS);
                settings.read_cni(Program::first_of(object, "aws-node")?)?;
                settings.limited_by_addresses &= !is_parked;
            }
            _ => {}
        }
        Ok(settings)
    }

    fn read_karpenter(&mut self, karpenter: Program) -> Result<(), Error> {
        let mut setting = |name| karpenter.setting(name, &mut self.unmodelled);
        let is =
            |value: Option<(Field, &str)>, wanted| value.is_some_and(|(_, text)| text == wanted);
        if let Some((place, text)) = setting("RESERVED_ENIS")? {
            let refuse = |_| place.error(format!("RESERVED_ENIS {} is not a count", quoted(text)));
            self.reserved_interfaces = text.parse().map_err(refuse)?;
        }
        if let Some((place, text)) = setting("VM_MEMORY_OVERHEAD_PERCENT")? {
            let share = text.parse().ok().filter(|share| (0.0..1.0).contains(share));
            let problem = "is not a share from 0 to 1, such as 0.075";
            let refuse =
                || place.error(format!("VM_MEMORY_OVERHEAD_PERCENT {} {problem}", quoted(text)));
            self.memory_overhead = Some(share.ok_or_else(refuse)?);
        }
        let gates = setting("FEATURE_GATES")?.map_or("", |(_, text)| text).replace(' ', "");
        self.ignores_overlays =
            !gates.split(',').any(|gate| gate.eq_ignore_ascii_case("NodeOverlay=true"));
        self.ignores_preferences = is(setting("PREFERENCE_POLICY")?, "Ignore");
        self.relaxes_min_values = is(setting("MIN_VALUES_POLICY")?, "BestEffort");
        Ok(())
    }

    /// Custom networking gives pods no address on the first interface, and pod ENIs take one as their trunk.
    fn read_cni(&mut self, cni: Program) -> Result<(), Error> {
        let mut switch = |name| {
            let value = cni.setting(name, &mut self.unmodelled)?;
            Ok::<_, Error>(value.map(|(_, text)| text.eq_ignore_ascii_case("true")))
        };
        let taken = [switch("AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG")?, switch("ENABLE_POD_ENI")?];
        let has_prefixes = switch("ENABLE_PREFIX_DELEGATION")?;
        self.reserved_interfaces = taken.into_iter().flatten().map(u32::from).sum();
        // An aws-node with none of these is a stand-in, which says nothing about addresses.
        self.limited_by_addresses = has_prefixes.map_or(self.reserved_interfaces > 0, |has| !has);
        if cni
            .setting("MAX_ENI", &mut self.unmodelled)?
            .is_some_and(|(_, most)| most.parse().is_ok_and(|most: u32| most > 0))
        {
            self.unmodelled
                .push("aws-node's MAX_ENI is not planned for, so pods may get no address".into());
        }
        Ok(())
    }

    /// Adds what another object says. Where the two differ, the value that leaves less room counts.
    pub fn merge(&mut self, other: &Self) {
        self.reserved_interfaces = self.reserved_interfaces.max(other.reserved_interfaces);
        self.memory_overhead =
            [self.memory_overhead, other.memory_overhead].into_iter().flatten().reduce(f64::max);
        self.limited_by_addresses |= other.limited_by_addresses;
        self.ignores_overlays |= other.ignores_overlays;
        self.ignores_preferences |= other.ignores_preferences;
        self.relaxes_min_values |= other.relaxes_min_values;
        self.unmodelled.extend(other.unmodelled.iter().cloned());
        self.unmodelled.sort();
        self.unmodelled.dedup();
    }

    /// Applies them to a NodePool. EKS Auto Mode's are out of their reach.
    pub fn apply_to_pool(&self, pool: &mut NodePool) {
        if pool.node_class.auto_mode {
            return;
        }
        self.apply_to_class(&mut pool.node_class);
        if self.relaxes_min_values {
            pool.requirements.iter_mut().for_each(|rule| rule.min_values = None);
        }
    }

    pub(crate) fn apply_to(&self, request: &mut Request) {
        self.apply_to_class(&mut request.node_class);
        request.node_pools.iter_mut().for_each(|pool| self.apply_to_pool(pool));
        if self.ignores_preferences {
            request.workloads.iter_mut().for_each(|workload| workload.pod.drop_preferences());
        }
    }

    fn apply_to_class(&self, class: &mut NodeClass) {
        class.reserved_interfaces = self.reserved_interfaces;
        class.limited_by_addresses = self.limited_by_addresses;
        class.memory_overhead = self.memory_overhead;
    }
}

/// A container that takes its settings from the environment, or from flags of the same names.
#[derive(Clone, Copy)]
struct Program<'a> {
    name: &'static str,
    container: Field<'a>,
}

impl<'a> Program<'a> {
    /// The main container: the one of that name or named `controller`, or else the first.
    fn first_of(object: Object<'a>, name: &'static str) -> Result<Self, Error> {
        let list = object.at("spec.template.spec.containers")?;
        let is_main = |container: &Field| {
            let own = container.get("name").ok().and_then(Field::scalar);
            own.is_some_and(|own| own == "controller" || own.eq_ignore_ascii_case(name))
        };
        let container = list.items()?.find(is_main).or(list.items()?.next());
        Ok(Self { name, container: container.unwrap_or(object.root) })
    }

    /// A setting's place and value. One that may come from a ConfigMap or a Secret is added to `unseen`.
    fn setting(
        self,
        variable: &str,
        unseen: &mut Vec<String>,
    ) -> Result<Option<(Field<'a>, &'a str)>, Error> {
        let flag = variable.to_ascii_lowercase().replace('_', "-");
        let mut arguments = self.container.get("args")?.items()?;
        while let Some(argument) = arguments.next() {
            let text = argument.scalar().unwrap_or_default().trim_start_matches('-');
            match text.split_once('=') {
                Some((name, value)) if name == flag => return Ok(Some((argument, value))),
                None if text == flag => {
                    return Ok(arguments.next().and_then(|a| Some((a, a.scalar()?))));
                }
                _ => {}
            }
        }
        let mut entry = None;
        for candidate in self.container.get("env")?.items()? {
            if candidate.get("name")?.scalar() == Some(variable) {
                entry = Some(candidate);
            }
        }
        let is_elsewhere = match entry {
            Some(entry) => entry.get("valueFrom")?.exists(),
            None => self.container.get("envFrom")?.items()?.next().is_some(),
        };
        if is_elsewhere {
            unseen.push(format!(
                "{}'s {variable} may come from a ConfigMap or a Secret, so its default is planned with",
                self.name
            ));
        }
        let Some(entry) = entry else { return Ok(None) };
        Ok(entry.get("value")?.text()?.map(|text| (entry, text)))
    }
}
