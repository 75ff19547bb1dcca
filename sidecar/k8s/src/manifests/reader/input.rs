//! Every object that matters, decoded, cut down to what a plan needs and filed under its key.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1::{self, PersistentVolumeClaimSpec};
use k8s_openapi::api::scheduling::v1::PriorityClass;
use kube::core::ObjectMeta;
use spotwright_core::Labels;
use spotwright_core::cluster::{ContainerSizes, LivePod, Node};

use super::autoscaler::{Autoscaler, AutoscalerSpec};
use super::controller::{Controller, ControllerObject, gang_scheduling};
use super::definitions::{Definitions, Origin};
use super::dump::DumpInput;
use super::quota::Quota;
use super::warnings::Warnings;
use super::{Options, operators};
use crate::error::Error;
use crate::manifests::document::Field;
use crate::manifests::object::Object;
use crate::objects::identity::{Key, Ownership};
use crate::objects::references::Referenced;
use crate::objects::security_groups::SecurityGroupPolicy;
use crate::objects::template::PodTemplate;
use crate::objects::volumes::{Claim, VolumeObject};
use crate::objects::{self, Class, ClusterSettings, Overlay, UnresolvedPool};

/// The kinds that are in no namespace.
const CLUSTER_SCOPED: [&str; 11] = [
    "CSINode",
    "EC2NodeClass",
    "Namespace",
    "Node",
    "NodeClass",
    "NodeOverlay",
    "NodePool",
    "PersistentVolume",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
];

#[derive(Debug, Clone, PartialEq)]
pub(super) struct PodObject {
    /// Shared with the previous pod when they are alike, as replicas in a listing are.
    pub template: Arc<PodTemplate>,
    pub ownership: Ownership,
    /// Without its shape, which depends on other objects. `None` if it has finished or is being deleted.
    pub live: Option<LivePod>,
}

impl PodObject {
    pub fn node(&self) -> Option<&String> {
        self.live.as_ref()?.node.as_ref()
    }
}

#[derive(Default)]
pub(super) struct Input {
    pub pods: Definitions<PodObject>,
    pub controllers: Definitions<Controller>,
    pub autoscalers: Definitions<Autoscaler>,
    /// The target of each PredictiveScaler.
    pub scalers: Definitions<Key>,
    pub referenced: Definitions<Referenced>,
    pub nodes: Definitions<Node>,
    pub pools: Definitions<UnresolvedPool>,
    pub classes: Definitions<Class>,
    pub overlays: Definitions<Overlay>,
    pub quotas: Definitions<Quota>,
    /// From CSINodes.
    pub volume_slots: Definitions<Option<u32>>,
    pub service_accounts: BTreeMap<Key, Labels>,
    /// The templates of controllers that are read only for their pods' sake.
    pub templates: BTreeMap<Key, ContainerSizes>,
    pub settings: ClusterSettings,
    /// Custom resources whose pods an operator creates.
    pub operated: BTreeSet<Key>,
    pub audit: DumpInput,
    pub warnings: Warnings,
    previous_pod: Option<Arc<PodTemplate>>,
}

impl Input {
    pub fn add(&mut self, object: Object, options: &Options) -> Result<(), Error> {
        let Object { root, kind, .. } = object;
        if kind == "SpotPolicy" && object.known {
            let clause = "a SpotPolicy among manifests is not applied; pass it with --policy";
            self.warnings.add(root.place().source.escape_debug(), clause);
            return Ok(());
        }
        if !object.known {
            if options.audit {
                self.audit.add(object)?;
            }
            return self.add_other(object);
        }
        let metadata = object.metadata()?;
        let key_of = if CLUSTER_SCOPED.contains(&kind) { Key::of_cluster } else { Key::of };
        let has_generated_name = metadata.name.is_none();
        let at = Origin { key: key_of(kind, &metadata)?, place: root.place(), has_generated_name };
        match kind {
            "Pod" => self.add_pod(root, at, options)?,
            "HorizontalPodAutoscaler" | "ScaledObject" => {
                let range = root.get("spec").convert(|spec| Autoscaler::read(&at.key, spec))?;
                let size = [range.most.into(), range.least.into()];
                self.autoscalers.put_sized(at, range, size);
            }
            "PredictiveScaler" => {
                let target = |spec: &AutoscalerSpec| spec.target(&at.key);
                let target = root.get("spec").convert(target)?;
                self.scalers.put(at, target);
            }
            "Node" => self.nodes.put(at, root.convert(objects::node)?),
            "CSINode" => self.volume_slots.put(at, root.convert(objects::volume_slots)?),
            "NodePool" => {
                let pool = root.convert(objects::pool)?;
                if !root.at("spec.template.spec").exists() {
                    let problem = "the NodePool has no spec.template.spec; check the indentation";
                    return Err(root.get("spec").error(problem));
                }
                self.pools.put(at, pool.without_bookkeeping());
            }
            "EC2NodeClass" => self.classes.put(at, root.convert(Class::of_ec2)?),
            "NodeClass" => self.classes.put(at, root.convert(Class::of_auto_mode)?),
            "NodeOverlay" => self.overlays.put(at, root.convert(Overlay::of)?),
            "ResourceQuota" => self.quotas.put(at, root.convert(Quota::read)?),
            _ => match referenced(object, metadata)? {
                Some(referenced) => self.referenced.put(at, referenced),
                None => self.add_controller(root, at, options)?,
            },
        }
        Ok(())
    }

    /// An object of a kind that need not be well formed.
    fn add_other(&mut self, object: Object) -> Result<(), Error> {
        let key = || object.metadata().and_then(|metadata| Key::of(object.kind, &metadata));
        match (object.kind, object.group) {
            ("Provisioner", Some("karpenter.sh")) => {
                let key = Key::of_cluster(object.kind, &object.metadata()?)?;
                self.warnings.add(key, "not obeyed; only NodePools are read");
            }
            ("ServiceAccount", None | Some("")) => {
                let labels = object.metadata()?.labels.unwrap_or_default();
                if let Ok(key) = key() {
                    self.service_accounts.entry(key).or_default().extend(labels);
                }
            }
            _ if operators::creates_pods(object) => {
                let unnamed = |_| Key::new("default", object.kind, "(unnamed)");
                self.operated.insert(key().unwrap_or_else(unnamed));
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes what a controller says about other pods and about nodes, and plans none of its own.
    pub fn add_reference(&mut self, object: Object) -> Result<(), Error> {
        let ControllerObject { metadata, spec, .. } = object.root.decode()?;
        let v1::PodTemplateSpec { metadata: own, spec: pod } = spec.template.unwrap_or_default();
        self.settings.merge(&ClusterSettings::of(object.kind, &metadata, pod.as_ref())?);
        let sizes = objects::container_sizes(own.as_ref(), pod.as_ref())?;
        self.templates.insert(Key::of(object.kind, &metadata)?, sizes);
        Ok(())
    }

    /// Takes from `other` what describes new nodes, in place of its own objects of the same names.
    pub fn adopt_node_pools(&mut self, other: Self) {
        self.pools.adopt(other.pools);
        self.classes.adopt(other.classes);
        self.overlays.adopt(other.overlays);
        self.settings.merge(&other.settings);
    }

    fn add_controller(&mut self, root: Field, at: Origin, options: &Options) -> Result<(), Error> {
        let object: ControllerObject = root.decode()?;
        let (controller, place) = Controller::read(&object, root, &at.key)?;
        let pod = object.spec.template.as_ref().and_then(|template| template.spec.as_ref());
        if ClusterSettings::is_source(&at.key.kind, &object.metadata) {
            check_lists_of_settings(place)?;
        }
        self.settings.merge(&ClusterSettings::of(&at.key.kind, &object.metadata, pod)?);
        self.report_annotations(&at.key, &controller.template, place, options)?;
        let each = controller.template.admit(&Default::default()).0.requests;
        let size = [each.cpu.0, each.memory.0].map(|n| n.saturating_mul(controller.count.into()));
        self.controllers.put_sized(at, controller, size);
        Ok(())
    }

    fn add_pod(&mut self, root: Field, at: Origin, options: &Options) -> Result<(), Error> {
        let object: v1::Pod = root.decode()?;
        let (mut template, ownership) = (PodTemplate::of_pod(&object)?, Ownership::of(&object)?);
        template.admitted = object.metadata.uid.is_some() || root.at("status.phase").exists();
        template.caveats.extend(gang_scheduling(root));
        self.report_annotations(&ownership.workload, &template, root, options)?;
        let live = objects::pod::without_shape(&object, &ownership, &template)?;
        if options.audit {
            self.audit.add_containers(&at.key, root);
        }
        let previous = self.previous_pod.take().filter(|previous| **previous == template);
        let template =
            self.previous_pod.insert(previous.unwrap_or_else(|| template.into())).clone();
        self.pods.put(at, PodObject { template, ownership, live: live.filter(|p| !p.terminating) });
        Ok(())
    }

    fn report_annotations(
        &mut self,
        workload: &Key,
        template: &PodTemplate,
        place: Field,
        options: &Options,
    ) -> Result<(), Error> {
        if let Some(first) = template.mistyped.first().filter(|_| !options.live) {
            return Err(place.locate(Error::new(first).at_field(&first.key)));
        }
        self.warnings.add_all(workload, template.mistyped.iter().map(ToString::to_string));
        Ok(())
    }
}

/// In any other pod these fields may hold anything, since nothing reads them.
fn check_lists_of_settings(template: Field) -> Result<(), Error> {
    let containers = template.at("spec.containers").items();
    let mut lists = containers.flat_map(|own| ["args", "env", "envFrom"].map(|name| own.get(name)));
    let wrong = lists.find(|list| list.exists() && !list.is_list());
    wrong.map_or(Ok(()), |list| Err(list.refuse("must be a list")))
}

/// `None` for a kind that pods do not refer to.
fn referenced(object: Object, metadata: ObjectMeta) -> Result<Option<Referenced>, Error> {
    let (root, spec) = (object.root, object.root.get("spec"));
    Ok(Some(match object.kind {
        "Namespace" => Referenced::Namespace(metadata.labels.unwrap_or_default()),
        "LimitRange" => spec.convert(Referenced::limit_range)?,
        "RuntimeClass" => root.convert(Referenced::runtime_class)?,
        "PriorityClass" => {
            let PriorityClass { value, global_default, .. } = root.decode()?;
            Referenced::PriorityClass { value, is_default: global_default == Some(true) }
        }
        "SecurityGroupPolicy" => {
            Referenced::SecurityGroupPolicy(spec.convert(SecurityGroupPolicy::read)?)
        }
        "PersistentVolumeClaim" => {
            let claim = Claim::of(&spec.decode::<PersistentVolumeClaimSpec>()?);
            Referenced::Volume(VolumeObject::Claim(claim))
        }
        "PersistentVolume" => Referenced::Volume(root.convert(VolumeObject::of_volume)?),
        "StorageClass" => Referenced::Volume(VolumeObject::of_class(&root.decode()?)),
        _ => return Ok(None),
    }))
}
