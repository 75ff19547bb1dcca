//! Where a pod should go, and how large it should be, from the load that is forecast.

mod consolidation;
mod forecast;
mod judge;
mod load;
mod original;
mod osd;
mod resize;
mod sizer;
mod tracker;

pub use self::consolidation::{NewSizes, looping_nodes};
pub use self::forecast::{Ewma, HORIZON, NodeForecast};
pub use self::judge::{
    DEFAULT_OVERLOAD, EXTENDER_WEIGHT, Objection, Outlook, PodLoad, Verdict, judge,
};
pub use self::load::{DISK_BYTES_PER_SECOND, Load};
pub use self::original::{ORIGINAL, Original};
pub use self::osd::{Osd, OsdReading, OsdTrouble};
pub use self::resize::{Resize, ResizeHistory};
pub use self::tracker::{LoadTracker, NodeReading};
