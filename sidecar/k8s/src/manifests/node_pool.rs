//! Karpenter's NodePools.

use serde_json::Value;
use spotwright_optimizer::{NodePool, NodeSelector, Taint};

use crate::manifests::error::Error;
use crate::manifests::node_class::{AUTO_MODE_GROUP, Class, unready};
use crate::manifests::object::{Key, Object};
use crate::manifests::resource_list::ResourceList;
use crate::manifests::selector;

/// A NodePool joined to its node class.
#[derive(Debug, Clone, PartialEq)]
pub struct ConvertedPool {
    /// The NodePool.
    pub value: NodePool,
    /// What a plan assumes or leaves out.
    pub caveats: Vec<String>,
    /// Settings by which a planned node may fail to launch, or to hold its pods.
    pub unmodelled: Vec<String>,
}

/// Converts a NodePool with its node class. Without one, each instance type's defaults apply.
pub fn node_pool(pool: &Value, node_class: Option<&Value>) -> Result<ConvertedPool, Error> {
    let class = node_class.map(|class| Object::with_json(class, "EC2NodeClass", Class::read));
    Ok(Object::with_json(pool, "NodePool", Pool::read)?.with(class.transpose()?.as_ref()))
}

/// A NodePool before its node class is known.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Pool {
    pool: NodePool,
    pub class: Option<Key>,
    pub startup_taints: Vec<Taint>,
    auto_mode: bool,
    unready: Option<String>,
    caveats: Vec<String>,
}

impl Pool {
    pub fn read(object: Object) -> Result<Self, Error> {
        let spec = object.at("spec")?.without_slips(&["limits", "template", "weight"])?;
        let template = spec.at("template.spec")?.without_slips(&["requirements", "taints"])?;
        if !template.exists() {
            return Err(spec.error("the NodePool has no spec.template.spec; check the indentation"));
        }
        let mut pool = NodePool::default();
        pool.name = object.name()?.into();
        pool.weight = spec.get("weight")?.int32()?.unwrap_or(0);
        pool.labels = selector::node_labels(spec.at("template.metadata.labels")?)?;
        pool.requirements = template.get("requirements")?.each(selector::node_pool_requirement)?;
        pool.taints = template.get("taints")?.each(selector::taint)?;

        let mut caveats = Vec::new();
        let mut limits = ResourceList::read(spec.get("limits")?)?;
        pool.limits.cpu = limits.take_cpu();
        pool.limits.memory = limits.take_memory();
        pool.limits.nodes = limits.take("nodes");
        for name in ["pods", "ephemeral-storage"] {
            if limits.take(name).is_some() {
                caveats.push(format!("limits.{name} is not planned for"));
            }
        }
        pool.limits.extended = limits.into_amounts();
        if let Some(replicas) = spec.get("replicas")?.count()? {
            pool.limits.nodes = Some(pool.limits.nodes.unwrap_or(u64::MAX).min(replicas.into()));
            caveats.push("a static pool is planned as one with at most `replicas` nodes".into());
        }
        if template.get("kubelet")?.exists() {
            caveats.push(
                "kubelet is read from the EC2NodeClass, as in Karpenter v1, not from the NodePool"
                    .into(),
            );
        }

        let reference = template.get("nodeClassRef")?;
        let kind = reference.get("kind")?.text()?.unwrap_or("EC2NodeClass");
        let class = reference.get("name")?.text()?.map(|name| Key::new("", kind, name));
        if let (Some(group), Some(class)) = (reference.get("group")?.text()?, &class) {
            pool.labels.insert(format!("{group}/{}", kind.to_lowercase()), class.name.clone());
        }
        Ok(Self {
            pool,
            class,
            startup_taints: template.get("startupTaints")?.each(selector::taint)?,
            auto_mode: reference.get("group")?.text()? == Some(AUTO_MODE_GROUP),
            unready: unready(object)?,
            caveats,
        })
    }

    pub fn with(&self, class: Option<&Class>) -> ConvertedPool {
        let built_in = if self.auto_mode { Class::auto_mode() } else { Class::default() };
        let Class { settings, requirements, labels, mut caveats, unmodelled, unready, .. } =
            class.cloned().unwrap_or(built_in);
        let mut value = self.pool.clone();
        value.node_class = settings;
        value.requirements.extend(requirements);
        value.labels.extend(labels);
        if let Some(why) = unready.or(self.unready.clone()) {
            caveats.push(format!("no node is planned in it, since {why}"));
            // With no term, it selects no type.
            value.node_class.launchable.insert(0, NodeSelector::new(why, Vec::new()));
        }
        ConvertedPool { value, caveats: [self.caveats.clone(), caveats].concat(), unmodelled }
    }
}
