//! KEDA's external scaler, served with `--scaling` under the same TLS and token as every other call.

use std::sync::Arc;

use spotwright_scaler::keda::{DESCRIPTORS, ExternalScalerServer, Keda};
use tonic::service::Interceptor;
use tonic::{Extensions, Request};
use tonic_reflection::server::Builder;

use super::admission::Admission;
use crate::shared::Shared;

pub fn service(shared: &Shared, admission: Admission) -> Option<ExternalScalerServer<Keda>> {
    let admit = move |headers| {
        admission.clone().call(Request::from_parts(headers, Extensions::new(), ())).map(drop)
    };
    let directory = shared.scalers.get()?.clone();
    Some(Keda::server(directory, Arc::new(admit), shared.shutdown.clone()))
}

pub fn described(reflection: Builder<'static>, shared: &Shared) -> Builder<'static> {
    match shared.scalers.get() {
        Some(_) => reflection.register_encoded_file_descriptor_set(DESCRIPTORS),
        None => reflection,
    }
}
