//! The settings of an EC2NodeClass that change allocatable, read as Karpenter's AWS provider reads them.

use std::fmt::Display;

use spotwright_core::{Bytes, Operator, Requirement, Reservation, Threshold, label};

use super::Class;
use crate::crds::karpenter::{EC2_FIELDS, Ec2NodeClass, Ec2NodeClassSpec, Quantities};
use crate::error::{Error, quoted};
use crate::objects::value::{amount, choice, given, parse, text, whole_number};
use crate::quantity::{parse_bytes, parse_cpu};

/// Kubelet settings that shrink allocatable, as they read in lower case with no dashes or underscores.
const ROOM_SETTINGS: [&str; 7] = [
    "maxpods",
    "podspercore",
    "kubereserved",
    "systemreserved",
    "reservedsystemcpus",
    "evictionhard",
    "hugepages",
];

#[derive(Clone, Copy, PartialEq)]
enum Image {
    AmazonLinux,
    Bottlerocket,
    Windows,
    Custom,
}

impl Class {
    pub fn of_ec2(object: &Ec2NodeClass) -> Result<Self, Error> {
        let spec = &object.spec;
        let alias = || spec.ami_selector_terms.iter().find_map(|term| given(&term.alias));
        // In lower case, perhaps with an alias's version.
        let family = given(&spec.ami_family).or_else(alias).unwrap_or_default().to_lowercase();
        let mut class = Self::default();
        class.read_kubelet(spec, image(&family))?;
        class.read_status("EC2NodeClass", &object.status);
        class.read_placement(
            &spec.capacity_reservation_selector_terms,
            &spec.placement_group_selector,
        );
        class.read_compatibility(object, &family)?;
        class.read_user_data(spec.user_data.as_str().unwrap_or_default());
        // A later release's field may change a node in ways unknown here.
        for field in spec.rest.keys().filter(|field| !EC2_FIELDS.contains(&field.as_str())) {
            class.leave_out(field, "which this release does not know");
        }
        Ok(class)
    }

    /// User data can be any script, so it is only searched for the settings' names.
    fn read_user_data(&mut self, text: &str) {
        let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let code = code.collect::<String>().to_ascii_lowercase().replace(['-', '_'], "");
        if ROOM_SETTINGS.iter().any(|setting| code.contains(setting)) {
            self.leave_out(
                "userData",
                "which sets pod limits, reservations or huge pages; use spec.kubelet",
            );
        }
    }

    fn read_kubelet(&mut self, spec: &Ec2NodeClassSpec, image: Image) -> Result<(), Error> {
        let kubelet = &spec.kubelet;
        let count = |text: &str| whole_number(text, 0, i32::MAX.into()).map(|count| count as u32);
        self.settings.max_pods = self.literal("maxPods", amount(&kubelet.max_pods), count)?;
        self.settings.pods_per_core =
            kubelet.pods_per_core.filter(|_| image != Image::Bottlerocket);
        self.settings.kube_reserved = self.reservation(&kubelet.kube_reserved)?;
        self.settings.system_reserved = self.reservation(&kubelet.system_reserved)?;
        let eviction = |signal| parse(signal, entry(&kubelet.eviction_hard, signal), threshold);
        self.settings.eviction_memory = eviction("memory.available")?;
        self.settings.eviction_storage = eviction("nodefs.available")?;
        self.settings.disk = disk(spec, image)?;
        let devices = spec.block_device_mappings.len().try_into().unwrap_or(u32::MAX);
        // Bottlerocket keeps the system and the data on two volumes.
        let least = if image == Image::Bottlerocket { 2 } else { 1 };
        self.settings.block_devices = Some(devices.max(least)).filter(|devices| *devices > 1);
        self.settings.use_local_disk =
            choice("instanceStorePolicy", text(&spec.instance_store_policy), &[("RAID0", ())])?
                .is_some();
        self.settings.reserve_for_default_pods =
            matches!(image, Image::AmazonLinux | Image::Custom);

        if image == Image::Windows {
            self.requirements.push(Requirement::new(label::OS, Operator::In, ["windows"]));
            self.unmodelled
                .push("no Windows nodes are planned, since the prices are for Linux".into());
        }
        Ok(())
    }

    fn reservation(&mut self, reserved: &Quantities) -> Result<Reservation, Error> {
        let mut reservation = Reservation::default();
        reservation.cpu = self.literal("cpu", entry(reserved, "cpu"), parse_cpu)?;
        let mut bytes = |name| self.literal(name, entry(reserved, name), parse_bytes);
        reservation.memory = bytes("memory")?;
        reservation.ephemeral_storage = bytes("ephemeral-storage")?;
        Ok(reservation)
    }

    /// Karpenter also takes a CEL expression over the instance type here, which keeps the default.
    fn literal<T, E: Display>(
        &mut self,
        field: &str,
        text: &str,
        read: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Error> {
        let value = parse(field, text, read);
        if value.is_err() && (text.contains(['(', '*', '/', '?', '_']) || text.contains("vcpus")) {
            let text = quoted(text);
            self.unmodelled.push(format!(
                "the kubelet's {field} expression {text} is not evaluated, so the default is used"
            ));
            return Ok(None);
        }
        value
    }
}

/// Empty where there is none.
fn entry<'a>(list: &'a Quantities, name: &str) -> &'a str {
    list.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or("", |(_, value)| &value.0)
}

fn image(family: &str) -> Image {
    let images = [
        ("al2", Image::AmazonLinux),
        ("bottlerocket", Image::Bottlerocket),
        ("windows", Image::Windows),
    ];
    images
        .into_iter()
        .find(|(name, _)| family.starts_with(name))
        .map_or(Image::Custom, |(_, image)| image)
}

/// The volume marked as root, or else the one on which the image keeps pods' data.
fn disk(spec: &Ec2NodeClassSpec, image: Image) -> Result<Option<Bytes>, Error> {
    let device = match image {
        Image::AmazonLinux => Some("/dev/xvda"),
        Image::Bottlerocket => Some("/dev/xvdb"),
        Image::Windows => Some("/dev/sda1"),
        Image::Custom => None,
    };
    let (mut root, mut data) = (None, None);
    for mapping in &spec.block_device_mappings {
        let size = parse("volumeSize", amount(&mapping.ebs.volume_size), parse_bytes)?;
        if mapping.root_volume {
            root = root.or(size);
        }
        if device.is_none() || mapping.device_name.as_deref() == device {
            data = size;
        }
    }
    Ok(root.or(data))
}

fn threshold(text: &str) -> Result<Threshold, String> {
    let Some(percent) = text.strip_suffix('%') else {
        return parse_bytes(text).map(Threshold::Bytes).map_err(|e| e.to_string());
    };
    match percent.trim().parse::<f64>() {
        // The kubelet takes 100% to turn the threshold off.
        Ok(100.0) => Ok(Threshold::Share(0.0)),
        Ok(percent) if (0.0..100.0).contains(&percent) => Ok(Threshold::Share(percent / 100.0)),
        _ => Err(format!("{} is not a percentage from 0% to 100%", quoted(text))),
    }
}
