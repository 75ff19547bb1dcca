//! A scaler's learned state as text, for a Kubernetes object.

use serde::{Deserialize, Serialize};

use super::{Scaler, State};

const VERSION: u32 = 1;
/// Many times what a scaler writes.
const MAX_BYTES: usize = 64 << 10;

/// Why a stored state cannot be used. A new scaler learns it again.
#[derive(Debug, thiserror::Error)]
pub enum StateError {
    #[error("the learned state has version {0}, and this release reads version {VERSION}")]
    Version(u32),
    #[error("the learned state is corrupt: {0}")]
    Corrupt(String),
}

#[derive(Serialize, Deserialize)]
struct Stored<S> {
    version: u32,
    state: S,
}

impl Scaler {
    /// One line of JSON, of a few KB.
    pub fn save(&self) -> String {
        // Writing plain structs to a string cannot fail.
        serde_json::to_string(&Stored { version: VERSION, state: &self.state }).unwrap_or_default()
    }

    /// Reads what [`Self::save`] wrote.
    pub fn restore(text: &str) -> Result<Self, StateError> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        if text.len() > MAX_BYTES {
            return Err(StateError::Corrupt(format!("it is over {} KiB", MAX_BYTES >> 10)));
        }
        let corrupt = |error: serde_json::Error| StateError::Corrupt(error.to_string());
        let Header { version } = serde_json::from_str(text).map_err(corrupt)?;
        if version != VERSION {
            return Err(StateError::Version(version));
        }
        let Stored::<Option<State>> { state, .. } = serde_json::from_str(text).map_err(corrupt)?;
        if state.as_ref().is_some_and(|state| !state.forecaster.is_sound()) {
            return Err(StateError::Corrupt("a figure is missing or out of range".into()));
        }
        Ok(Self { state })
    }
}
