//! Where a pod should go, and how large it should be, from the load that is forecast.

mod cluster;
mod forecast;
mod inputs;
mod judge;
mod load;
mod osd;
mod resizable;
mod resize;

pub use self::cluster::{Cluster, PRESUMPTION};
pub use self::forecast::{Ewma, HORIZON, NodeForecast};
pub use self::inputs::{Node, NodeReading, Osd, Pod};
pub use self::judge::{
    DEFAULT_OVERLOAD, EXTENDER_WEIGHT, Objection, Outlook, PodLoad, Verdict, judge,
};
pub use self::load::{DISK_BYTES_PER_SECOND, Load};
pub use self::osd::{OsdReading, OsdTrouble, OsdWatch};
pub use self::resizable::{Progress, Resizable, ResizeHistory};
pub use self::resize::{Bounds, Resource, Size, Sizer, Sizing};
