//! The node class of EKS Auto Mode, with the limits that the EKS user guide gives.

use spotwright_core::{Bytes, NodeSelector, Operator, Requirement};

use super::Class;
use crate::crds::karpenter::AutoModeClass;
use crate::error::Error;
use crate::objects::value::{amount, parse};
use crate::quantity::parse_bytes;

const GROUP: &str = "eks.amazonaws.com";
const MOST_PODS: u32 = 110;
const DEFAULT_DISK: Bytes = Bytes::from_gib(80);
const FAMILIES: &str = "\
    c4 c5 c5a c5ad c5d c5n c6a c6g c6gd c6gn c6i c6id c6in c7a c7g c7gd c7gn c7i c7i-flex \
    c8a c8g c8gb c8gd c8gn c8i c8i-flex c8id c9g \
    m4 m5 m5a m5ad m5d m5dn m5n m5zn m6a m6g m6gd m6i m6id m6idn m6in m7a m7g m7gd m7i m7i-flex \
    m8a m8azn m8g m8gb m8gd m8gn m8i m8i-flex m8id m9gd \
    r4 r5 r5a r5ad r5b r5d r5dn r5n r6a r6g r6gd r6i r6id r6idn r6in r7a r7g r7gd r7i r7iz \
    r8a r8g r8gb r8gd r8gn r8i r8i-flex r8id \
    t2 t3 t3a t4g x2gd x2idn x2iedn x2iezn x8aedz x8g x8i z1d hpc8a \
    d3 d3en i3 i3en i4g i4i i7i i7ie i8g i8ge im4gn is4gen \
    g4ad g4dn g5 g5g g6 g6e g7e gr6 inf1 inf2 p3 p3dn p4d p4de p5 p5e p5en p6-b200 p6-b300 \
    trn1 trn1n trn2";

impl Class {
    /// The built-in class `default`, which manifests seldom hold.
    pub(crate) fn auto_mode() -> Self {
        let mut class = Self::default();
        class.labels.insert(format!("{GROUP}/compute-type"), "auto".into());
        let settings = &mut class.settings;
        settings.auto_mode = true;
        settings.pod_ceiling = Some(MOST_PODS);
        (settings.disk, settings.use_larger_local_disk) = (Some(DEFAULT_DISK), true);
        // Its image is Bottlerocket, which keeps the system and the data on two volumes.
        settings.block_devices = Some(2);
        let key = |name: &str| format!("{GROUP}/instance-{name}");
        let supported = vec![
            Requirement::new(key("family"), Operator::In, FAMILIES.split_whitespace()),
            Requirement::new(key("cpu"), Operator::Gt, ["1"]),
            Requirement::new(key("size"), Operator::NotIn, ["nano", "micro", "small"]),
        ];
        let origin = "the types that EKS Auto Mode supports";
        settings.launchable.push(NodeSelector::new(origin, vec![supported]));
        class
            .caveats
            .push("costs leave out the fee of EKS Auto Mode; add it with --node-cost".into());
        class
    }

    pub fn of_auto_mode(AutoModeClass { spec, status, .. }: &AutoModeClass) -> Result<Self, Error> {
        let mut class = Self::auto_mode();
        let size = parse("size", amount(&spec.ephemeral_storage.size), parse_bytes)?;
        class.settings.disk = size.or(Some(DEFAULT_DISK));
        // Pods on subnets of their own get no address from the first interface.
        class.settings.reserved_interfaces = (!spec.pod_subnet_selector_terms.is_empty()).into();
        class.read_status("NodeClass", status);
        class.read_placement(
            &spec.capacity_reservation_selector_terms,
            &spec.placement_group_selector,
        );
        Ok(class)
    }
}
