//! Has the API server trust this replica's certificate for the [webhook](super::webhook).
//!
//! Each replica makes its own key, keeps it in memory, and adds the certificate to the webhook's `caBundle`.
//! So there is no Secret, and the chart renders the same each time.

use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;
use spotwright_core::names::SPOTWRIGHT;
use spotwright_k8s::writer::within;

use crate::Errors;

const CONFIGURATION: &str = "spotwright-floor";
/// A deploy tool that replaces the whole object empties the bundle.
const RECHECK: Duration = Duration::from_secs(10);
/// Older certificates are of replicas that have ended. One that still runs adds its own again.
const MOST_CERTIFICATES: usize = 16;
const END: &str = "-----END CERTIFICATE-----\n";

/// Never ends. It needs no Lease.
pub(super) async fn keep_trusted(client: Client, certificate: String, errors: Errors) {
    let api = Api::<MutatingWebhookConfiguration>::all(client);
    loop {
        match within(RECHECK, add(&api, &certificate)).await {
            // Another replica was faster.
            Err(error) if error.is(409) => continue,
            Err(error) => errors.add(
                "floor",
                format!("cannot add a certificate to the webhook {CONFIGURATION}: {error}"),
            ),
            Ok(()) => {}
        }
        tokio::time::sleep(RECHECK).await;
    }
}

async fn add(api: &Api<MutatingWebhookConfiguration>, certificate: &str) -> kube::Result<()> {
    let MutatingWebhookConfiguration { metadata, webhooks } = api.get(CONFIGURATION).await?;
    let Some(webhook) = webhooks.into_iter().flatten().next() else { return Ok(()) };
    let bundle = webhook.client_config.ca_bundle.unwrap_or_default().0;
    let Some(bundle) = with(&String::from_utf8_lossy(&bundle), certificate) else { return Ok(()) };
    let client_config = json!({"caBundle": ByteString(bundle.into_bytes())});
    let patch = json!({
        "metadata": {"resourceVersion": metadata.resource_version},
        "webhooks": [{"name": webhook.name, "clientConfig": client_config}],
    });
    let params = PatchParams { field_manager: Some(SPOTWRIGHT.into()), ..PatchParams::default() };
    api.patch(CONFIGURATION, &params, &Patch::Strategic(patch)).await.map(drop)
}

/// `None` if the bundle has the certificate.
fn with(bundle: &str, certificate: &str) -> Option<String> {
    let newest_first = [certificate].into_iter().chain(bundle.split_inclusive(END));
    (!bundle.contains(certificate)).then(|| newest_first.take(MOST_CERTIFICATES).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bundle_keeps_the_newest_certificates_once_each() {
        let certificate = |number: usize| format!("-----BEGIN CERTIFICATE-----\n{number}\n{END}");
        let bundle = (0..40).fold(String::new(), |all, n| with(&all, &certificate(n)).unwrap());
        assert_eq!(bundle, (24..40).rev().map(certificate).collect::<String>());
        assert_eq!(with(&bundle, &certificate(30)), None);
    }
}
