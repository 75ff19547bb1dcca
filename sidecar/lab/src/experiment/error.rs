/// Why an experiment could not be run or read. The text names the cause and the place.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A flag, a file or the way a cluster is set up is at fault.
    #[error("{0}")]
    Input(String),
    /// A cluster did not do what was asked.
    #[error("{0}")]
    Failed(String),
}

impl From<spotwright_files::Error> for Error {
    fn from(error: spotwright_files::Error) -> Self {
        let text = error.to_string();
        if error.is_bad_input() { Self::Input(text) } else { Self::Failed(text) }
    }
}

impl From<Error> for spotwright_server::failure::Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(text) => Self::Input(text),
            Error::Failed(text) => Self::Failed(text),
        }
    }
}
