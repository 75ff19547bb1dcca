//! Custom resources: Spotwright's own, and those of Karpenter's that it reads.

pub mod karpenter;
pub mod predictive_scaler;
pub mod spot_policy;

use serde_json::Value;

/// Declares a kind that is only read. Every field has a default, so that one odd object cannot fail the list of all.
macro_rules! kind {
    ($(#[$doc:meta])* $name:ident = $group:literal / $version:literal / $kind:literal / $plural:literal, $spec:ty, $status:ty) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub struct $name {
            pub metadata: kube::core::ObjectMeta,
            pub spec: $spec,
            pub status: $status,
        }

        impl k8s_openapi::Resource for $name {
            const API_VERSION: &str = concat!($group, "/", $version);
            const GROUP: &str = $group;
            const KIND: &str = $kind;
            const VERSION: &str = $version;
            const URL_PATH_SEGMENT: &str = $plural;
            // Each is watched across the whole cluster.
            type Scope = k8s_openapi::ClusterResourceScope;
        }

        impl k8s_openapi::Metadata for $name {
            type Ty = kube::core::ObjectMeta;

            fn metadata(&self) -> &Self::Ty {
                &self.metadata
            }

            fn metadata_mut(&mut self) -> &mut Self::Ty {
                &mut self.metadata
            }
        }
    };
}
use kind;

kind!(
    /// A SpotPolicy whose spec may yet prove to be wrong, which its status must then say.
    UncheckedSpotPolicy = "spotwright.io" / "v1alpha1" / "SpotPolicy" / "spotpolicies", Value, Value
);
kind!(
    /// Likewise for a PredictiveScaler.
    UncheckedScaler = "spotwright.io" / "v1alpha1" / "PredictiveScaler" / "predictivescalers", Value, Value
);

/// An object with its `apiVersion` and `kind`, as the API server takes it.
pub fn manifest<K: k8s_openapi::Resource + serde::Serialize>(object: &K) -> Value {
    let mut manifest = serde_json::json!(object);
    (manifest["apiVersion"], manifest["kind"]) = (K::API_VERSION.into(), K::KIND.into());
    manifest
}
