/// Why no plan was made.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The market or the request holds a value that cannot be planned with.
    #[error("{field}: {problem}")]
    Invalid {
        /// The setting, workload or offering at fault.
        field: String,
        /// What is wrong, and what to write instead.
        problem: String,
    },
    /// A plan failed the checker, which is a fault in the solver.
    #[error("internal error, please report it: {0}")]
    Internal(String),
}

impl Error {
    #[doc(hidden)]
    pub fn invalid(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Invalid { field: field.into(), problem: problem.into() }
    }
}
