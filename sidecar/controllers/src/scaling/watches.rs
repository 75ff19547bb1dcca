//! Keeps the [`Directory`] current.

use std::sync::Arc;
use std::time::Instant;

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use kube::runtime::watcher::Config;
use spotwright_k8s::informers::{Change, Failure, Informers, Kind};

use super::directory::{Directory, Index, Indexes, LiveScaler, read_autoscaler, read_target};
use crate::Errors;

pub(crate) struct Watches<'a> {
    pub informers: &'a Informers,
    pub directory: &'a Directory,
    pub errors: &'a Errors,
}

impl Watches<'_> {
    pub fn subscribe(&self) {
        self.keep(|t| &mut t.scalers, |scaler| LiveScaler::read(scaler).map(Some));
        self.keep(
            |t| &mut t.deployments,
            |Deployment { spec, status, .. }| {
                let ready = status.as_ref().and_then(|status| status.ready_replicas);
                Ok(spec.as_ref().map(|spec| read_target(spec.replicas, ready, &spec.template)))
            },
        );
        self.keep(
            |t| &mut t.stateful_sets,
            |StatefulSet { spec, status, .. }| {
                let ready = status.as_ref().and_then(|status| status.ready_replicas);
                Ok(spec.as_ref().map(|spec| read_target(spec.replicas, ready, &spec.template)))
            },
        );
        self.keep(|t| &mut t.autoscalers, |autoscaler| Ok(read_autoscaler(autoscaler)));
    }

    fn keep<K: Kind, T: Send + 'static>(
        &self,
        table: fn(&mut Indexes) -> &mut Index<T>,
        read: fn(&K) -> Result<Option<T>, String>,
    ) {
        let (directory, errors) = (self.directory.clone(), self.errors.clone());
        self.informers.subscribe(Config::default(), read, move |change| {
            let mut tables = directory.lock();
            let table = table(&mut tables);
            match change {
                Change::List(rows) => {
                    let rows =
                        rows.into_iter().map(|(key, row): (Arc<str>, T)| (key.to_string(), row));
                    *table = Index { rows: rows.collect(), listed: true, failure: None };
                }
                Change::Put(key, row) => drop(table.rows.insert(key.to_string(), row)),
                Change::Delete(key, _) => drop(table.rows.remove(&*key)),
                Change::Unreadable(problem) => errors.add("watch", problem),
                Change::Failed(failure) if failure.is_routine() => {}
                Change::Failed(failure) => {
                    let why = with_advice(failure).to_string();
                    errors.add("watch", &why);
                    table.failure = Some((Instant::now(), why));
                }
            }
        });
    }
}

fn with_advice(failure: Failure) -> Failure {
    let cause = match failure.code {
        Some(403) => "it is forbidden; set the chart's scaling.enabled".into(),
        Some(404) => "there is no such kind; apply the chart's crds folder".into(),
        _ => failure.cause,
    };
    Failure { cause, ..failure }
}
