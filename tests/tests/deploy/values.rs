//! The chart's values, without a cluster.

use spotwright_tests::cluster::Chart;
use spotwright_tests::{Finished, Run, isolated, tool};

const COMPLETE: &str = "--set=image.repository=spotwright,market.region=eu-west-1";

fn helm(command: &str, flags: &[&str]) -> Finished {
    let home = tempfile::tempdir().unwrap();
    let mut helm = isolated(tool("helm"));
    helm.env("HOME", home.path()).arg(command).arg(Chart::path()).args(flags).run()
}

#[test]
fn the_chart_passes_lint_in_both_modes() {
    let everything = "--set=monitoring.serviceMonitor=true,monitoring.alerts=true,monitoring.dashboard=true,\
        grpc.enabled=true,grpc.tlsSecret=a,grpc.tokenSecret=b,market.configMap=c";
    for flags in [&[][..], &[COMPLETE, everything], &["--set=mode=sidecar", everything]] {
        let output = helm("lint", &[flags, &["--strict"]].concat());
        assert!(output.succeeded(), "{flags:?}: {}", output.stdout);
    }
}

#[test]
fn a_missing_or_mistyped_value_is_named() {
    for (flags, named) in [
        (&["--set=market.region=eu-west-1"][..], "image.repository"),
        (&["--set=image.repository=spotwright"], "market.region"),
        (&[COMPLETE, "--set=grpc.enabled=true,grpc.tokenSecret=b"], "grpc.tlsSecret"),
        (&[COMPLETE, "--set=grpc.enabled=true,grpc.tlsSecret=a"], "grpc.tokenSecret"),
        (&[COMPLETE, "--set=mode=Sidecar"], "'standalone', 'sidecar'"),
        (&[COMPLETE, "--set=replicaCount=3"], "replicaCount"),
        (&[COMPLETE, "--set=market.regions=eu-west-1"], "regions"),
    ] {
        let output = helm("template", flags);
        assert!(!output.succeeded() && output.stderr.contains(named), "{flags:?}: {output:?}");
    }
}

/// Argo CD renders the chart anew for each comparison, and would take any difference for drift.
#[test]
fn the_floors_webhook_renders_the_same_each_time_in_both_modes() {
    for (mode, account) in [("standalone", "spotwright"), ("sidecar", "karpenter")] {
        let values = format!("--set=mode={mode},scaling.enabled=true,prometheus.url=http://unused");
        let [first, second] = [(); 2].map(|()| helm("template", &[COMPLETE, &values]).stdout);
        assert_eq!(first, second);
        let webhook = first.split("---").find(|part| part.contains("floor.spotwright.io")).unwrap();
        assert!(webhook.contains(&format!("serviceaccount:default:{account}")), "{webhook}");
        assert_eq!(first.contains("--floor-webhook=$(POD_IP):9443"), mode == "standalone");
    }
}

#[test]
fn the_chart_has_the_version_of_the_binary() {
    let chart = std::fs::read_to_string(Chart::path().join("Chart.yaml")).unwrap();
    let chart: serde_json::Value = serde_saphyr::from_str(&chart).unwrap();
    assert_eq!(chart["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
}
