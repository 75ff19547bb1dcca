//! The settings of an EC2NodeClass that change allocatable, read as Karpenter's AWS provider reads them.

use spotwright_optimizer::{Bytes, Operator, Requirement, Reservation, Threshold, label};

use super::Class;
use crate::manifests::document::Field;
use crate::manifests::error::{Error, quoted};
use crate::manifests::object::Object;
use crate::manifests::quantity::{parse_bytes, parse_cpu};

/// The fields of `spec` in the provider's v1.14. A later release's may change a node in ways unknown here.
const FIELDS: [&str; 20] = [
    "amiFamily",
    "amiSelectorTerms",
    "associatePublicIPAddress",
    "blockDeviceMappings",
    "capacityReservationSelectorTerms",
    "connectionTracking",
    "context",
    "cpuOptions",
    "detailedMonitoring",
    "instanceProfile",
    "instanceStorePolicy",
    "ipPrefixCount",
    "kubelet",
    "metadataOptions",
    "networkInterfaces",
    "placementGroupSelector",
    "role",
    "securityGroupSelectorTerms",
    "subnetSelectorTerms",
    "tags",
];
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
    pub(super) fn read_ec2(object: Object) -> Result<Self, Error> {
        let spec = object.at("spec")?.without_slips(&["kubelet", "blockDeviceMappings"])?;
        let (mut class, family) = (Self::default(), family(spec)?);
        class.read_room(spec, image(&family))?;
        class.read_placement(object)?;
        class.read_compatibility(object, &family)?;
        for field in spec.entries()? {
            if field.name().eq_ignore_ascii_case("userData") {
                class.read_user_data(field.scalar().unwrap_or_default());
            } else if !FIELDS.iter().any(|known| known.eq_ignore_ascii_case(field.name())) {
                class.leave_out(field.key()?, "which this release does not know");
            }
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

    fn read_room(&mut self, spec: Field, image: Image) -> Result<(), Error> {
        let kubelet = spec.get("kubelet")?;
        kubelet.without_slips(&[
            "maxPods",
            "podsPerCore",
            "kubeReserved",
            "systemReserved",
            "evictionHard",
        ])?;

        self.settings.max_pods = self.literal(kubelet.get("maxPods")?, Field::count)?;
        if image != Image::Bottlerocket {
            self.settings.pods_per_core = kubelet.get("podsPerCore")?.count()?;
        }
        self.settings.kube_reserved = self.reservation(kubelet.get("kubeReserved")?)?;
        self.settings.system_reserved = self.reservation(kubelet.get("systemReserved")?)?;
        let eviction = kubelet.get("evictionHard")?;
        self.settings.eviction_memory = eviction.get("memory.available")?.parse(threshold)?;
        self.settings.eviction_storage = eviction.get("nodefs.available")?.parse(threshold)?;
        self.settings.disk = disk(spec, image)?;
        let devices =
            spec.get("blockDeviceMappings")?.items()?.count().try_into().unwrap_or(u32::MAX);
        // Bottlerocket keeps the system and the data on two volumes.
        let least = if image == Image::Bottlerocket { 2 } else { 1 };
        self.settings.block_devices = Some(devices.max(least)).filter(|devices| *devices > 1);
        self.settings.use_local_disk =
            spec.get("instanceStorePolicy")?.choice(&[("RAID0", ())])?.is_some();
        self.settings.reserve_for_default_pods =
            matches!(image, Image::AmazonLinux | Image::Custom);

        if image == Image::Windows {
            self.requirements.push(Requirement::new(label::OS, Operator::In, ["windows"]));
            self.unmodelled
                .push("no Windows nodes are planned, since the prices are for Linux".into());
        }
        Ok(())
    }

    fn reservation(&mut self, reserved: Field) -> Result<Reservation, Error> {
        let mut reservation = Reservation::default();
        reservation.cpu = self.literal(reserved.get("cpu")?, |f| f.parse(parse_cpu))?;
        reservation.memory = self.literal(reserved.get("memory")?, |f| f.parse(parse_bytes))?;
        reservation.ephemeral_storage =
            self.literal(reserved.get("ephemeral-storage")?, |f| f.parse(parse_bytes))?;
        Ok(reservation)
    }

    /// Karpenter also takes a CEL expression over the instance type here, which keeps the default.
    fn literal<'a, T>(
        &mut self,
        field: Field<'a>,
        read: impl FnOnce(Field<'a>) -> Result<Option<T>, Error>,
    ) -> Result<Option<T>, Error> {
        let is_expression = |text: &&str| {
            text.contains(['(', '*', '/', '?']) || text.contains("vcpus") || text.contains('_')
        };
        match (read(field), field.scalar().filter(is_expression)) {
            (Err(_), Some(text)) => {
                let (name, text) = (field.name(), quoted(text));
                self.unmodelled.push(format!("the kubelet's {name} expression {text} is not evaluated, so the default is used"));
                Ok(None)
            }
            (result, _) => result,
        }
    }
}

/// The AMI family in lower case, perhaps with an alias's version.
fn family(spec: Field) -> Result<String, Error> {
    let aliases = spec.get("amiSelectorTerms")?.each(|term| term.get("alias")?.text())?;
    let family = spec.get("amiFamily")?.text()?.or(aliases.into_iter().flatten().next());
    Ok(family.unwrap_or_default().to_ascii_lowercase())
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
fn disk(spec: Field, image: Image) -> Result<Option<Bytes>, Error> {
    let device = match image {
        Image::AmazonLinux => Some("/dev/xvda"),
        Image::Bottlerocket => Some("/dev/xvdb"),
        Image::Windows => Some("/dev/sda1"),
        Image::Custom => None,
    };
    let (mut root, mut data) = (None, None);
    for mapping in spec.get("blockDeviceMappings")?.items()? {
        let size = mapping.at("ebs.volumeSize")?.parse(parse_bytes)?;
        if mapping.get("rootVolume")?.flag()? {
            root = root.or(size);
        }
        if device.is_none() || mapping.get("deviceName")?.text()? == device {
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
