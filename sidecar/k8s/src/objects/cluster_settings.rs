//! The settings of Karpenter and of the VPC CNI that change what a node holds or costs.

use k8s_openapi::api::core::v1::{Container, PodSpec};
use kube::core::ObjectMeta;
use spotwright_core::{NodeClass, NodePool, label};

use super::value::text;
use crate::error::{Error, quoted};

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
    /// Of a controller with this pod template. Any but Karpenter's Deployment and aws-node gives the default.
    pub fn of(kind: &str, metadata: &ObjectMeta, pod: Option<&PodSpec>) -> Result<Self, Error> {
        let mut settings = Self::default();
        match kind {
            _ if !Self::is_source(kind, metadata) => {}
            "Deployment" => {
                settings.read_karpenter(Program::main_of(pod, "Karpenter"))?;
            }
            _ => {
                settings.read_cni(Program::main_of(pod, "aws-node"));
                // Another CNI's install guide parks aws-node behind a selector that no node meets.
                let mut selector = pod.iter().flat_map(|pod| pod.node_selector.iter().flatten());
                settings.limited_by_addresses &= selector.all(|(key, _)| key == label::OS);
            }
        }
        Ok(settings)
    }

    /// Whether the object is Karpenter's Deployment or aws-node.
    pub(crate) fn is_source(kind: &str, metadata: &ObjectMeta) -> bool {
        let app = metadata.labels.as_ref().and_then(|all| all.get("app.kubernetes.io/name"));
        match (kind, text(&metadata.name)) {
            ("Deployment", name) => {
                name == "karpenter" || app.is_some_and(|app| app == "karpenter")
            }
            named => named == ("DaemonSet", "aws-node"),
        }
    }

    fn read_karpenter(&mut self, karpenter: Program) -> Result<(), Error> {
        let mut setting = |name| karpenter.setting(name, &mut self.unmodelled);
        let refuse = |name: &str, text: &str, problem: &str| {
            let error = Error::new(format!("{name} {} {problem}", quoted(text)));
            let mut variables = karpenter.container.iter().flat_map(|own| own.env.iter().flatten());
            if variables.any(|own| own.name == name) {
                error.at_value("name", name)
            } else {
                error.at_field("args")
            }
        };
        if let Some(text) = setting("RESERVED_ENIS") {
            let count = text.parse().map_err(|_| refuse("RESERVED_ENIS", text, "is not a count"));
            self.reserved_interfaces = count?;
        }
        if let Some(text) = setting("VM_MEMORY_OVERHEAD_PERCENT") {
            let share = text.parse().ok().filter(|share| (0.0..1.0).contains(share));
            let problem = "is not a share from 0 to 1, such as 0.075";
            let wrong = || refuse("VM_MEMORY_OVERHEAD_PERCENT", text, problem);
            self.memory_overhead = Some(share.ok_or_else(wrong)?);
        }
        let gates = setting("FEATURE_GATES").unwrap_or_default().replace(' ', "");
        self.ignores_overlays =
            !gates.split(',').any(|gate| gate.eq_ignore_ascii_case("NodeOverlay=true"));
        self.ignores_preferences = setting("PREFERENCE_POLICY") == Some("Ignore");
        self.relaxes_min_values = setting("MIN_VALUES_POLICY") == Some("BestEffort");
        Ok(())
    }

    /// Custom networking gives pods no address on the first interface, and pod ENIs take one as their trunk.
    fn read_cni(&mut self, cni: Program) {
        let mut setting = |name| cni.setting(name, &mut self.unmodelled);
        let mut switch = |name| setting(name).map(|text| text.eq_ignore_ascii_case("true"));
        let taken = [switch("AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG"), switch("ENABLE_POD_ENI")];
        let has_prefixes = switch("ENABLE_PREFIX_DELEGATION");
        self.reserved_interfaces = taken.into_iter().flatten().map(u32::from).sum();
        // An aws-node with none of these is a stand-in, which says nothing about addresses.
        self.limited_by_addresses = has_prefixes.map_or(self.reserved_interfaces > 0, |has| !has);
        if setting("MAX_ENI").is_some_and(|most| most.parse().is_ok_and(|most: u32| most > 0)) {
            self.unmodelled
                .push("aws-node's MAX_ENI is not planned for, so pods may get no address".into());
        }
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

    pub(crate) fn apply_to_class(&self, class: &mut NodeClass) {
        class.reserved_interfaces = self.reserved_interfaces;
        class.limited_by_addresses = self.limited_by_addresses;
        class.memory_overhead = self.memory_overhead;
    }
}

/// A container that takes its settings from the environment, or from flags of the same names.
#[derive(Clone, Copy)]
pub(super) struct Program<'a> {
    name: &'static str,
    container: Option<&'a Container>,
}

impl<'a> Program<'a> {
    /// The main container: the one of that name or named `controller`, or else the first.
    pub fn main_of(pod: Option<&'a PodSpec>, name: &'static str) -> Self {
        let all = pod.map_or(&[][..], |pod| &pod.containers);
        let is_main = |c: &&Container| c.name == "controller" || c.name.eq_ignore_ascii_case(name);
        Self { name, container: all.iter().find(is_main).or(all.first()) }
    }

    /// A setting's value. One that may come from a ConfigMap or a Secret is added to `unseen`.
    pub fn setting(self, variable: &str, unseen: &mut Vec<String>) -> Option<&'a str> {
        let (container, flag) = (self.container?, variable.to_ascii_lowercase().replace('_', "-"));
        let mut arguments = container.args.iter().flatten();
        while let Some(argument) = arguments.next() {
            let argument = argument.trim_start_matches('-');
            match argument.split_once('=') {
                Some((name, value)) if name == flag => return Some(value),
                None if argument == flag => return arguments.next().map(String::as_str),
                _ => {}
            }
        }
        let entry = container.env.iter().flatten().rfind(|entry| entry.name == variable);
        let is_elsewhere = match entry {
            Some(entry) => entry.value_from.is_some(),
            None => container.env_from.as_ref().is_some_and(|sources| !sources.is_empty()),
        };
        if is_elsewhere {
            unseen.push(format!(
                "{}'s {variable} may come from a ConfigMap or a Secret, so its default is planned with",
                self.name
            ));
        }
        entry?.value.as_deref().map(str::trim).filter(|value| !value.is_empty())
    }
}
