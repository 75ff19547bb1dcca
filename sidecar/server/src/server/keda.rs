//! KEDA's external scaler, served with `--scaling` to a client with the token or with a trusted certificate.

use std::sync::Arc;

use spotwright_controllers::scaling::keda::{ExternalScalerServer, Keda};
use tonic::service::Interceptor;
use tonic::transport::server::TlsConnectInfo;
use tonic::{Extensions, Request};

use super::Connection;
use super::admission::Admission;
use crate::shared::Shared;

pub fn service(shared: &Shared, admission: Admission) -> Option<ExternalScalerServer<Keda>> {
    let admit = move |headers, extensions: &Extensions| {
        // The handshake has refused any certificate that is not from the authority of --keda-client-ca.
        let tls = extensions.get::<TlsConnectInfo<Connection>>();
        if tls.is_some_and(|tls| tls.peer_certs().is_some()) {
            return Ok(());
        }
        admission.clone().call(Request::from_parts(headers, Extensions::new(), ())).map(drop)
    };
    let directory = shared.scalers.get()?.clone();
    Some(Keda::server(directory, Arc::new(admit), shared.shutdown.clone()))
}
