//! A Bloom filter of pods' namespaces and labels. With it, a rule skips most nodes without reading their pods.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

use crate::{Operator, Pod, PodSelector};

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Marks(u128);

impl Marks {
    pub fn of(pod: &Pod) -> Self {
        pod.labels.iter().map(Self::one).chain([Self::one(&pod.namespace)]).collect()
    }

    /// Those that every pod has that the selector matches.
    pub fn required_by(selector: &PodSelector) -> Self {
        let namespace = match selector.namespaces.as_deref() {
            Some([only]) => Some(Self::one(only)),
            _ => None,
        };
        let labels = selector.requirements.iter().filter_map(|rule| match &rule.values[..] {
            [only] if rule.operator == Operator::In => Some(Self::one((&rule.key, only))),
            _ => None,
        });
        labels.chain(namespace).collect()
    }

    pub fn include(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    fn one(value: impl Hash) -> Self {
        Self(1 << (FixedState::default().hash_one(value) % u64::from(u128::BITS)))
    }
}

impl FromIterator<Self> for Marks {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        Self(all.into_iter().fold(0, |sum, own| sum | own.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Requirement;

    fn pod(namespace: &str, app: &str) -> Pod {
        let labels = [("app".into(), app.into())].into();
        Pod { namespace: namespace.into(), labels, ..Pod::default() }
    }

    fn selector(namespaces: Option<&[&str]>, operator: Operator, apps: &[&str]) -> PodSelector {
        PodSelector {
            namespaces: namespaces.map(|all| all.iter().map(|own| (*own).into()).collect()),
            requirements: vec![Requirement::new("app", operator, apps.to_vec())],
        }
    }

    #[test]
    fn no_pod_that_a_selector_matches_is_skipped() {
        let pod = pod("shop", "web");
        for namespaces in [None, Some(&["shop"][..]), Some(&["other", "shop"])] {
            for (operator, apps) in [
                (Operator::In, &["web"][..]),
                (Operator::In, &["db", "web"]),
                (Operator::NotIn, &["db"]),
                (Operator::Exists, &[]),
            ] {
                let selector = selector(namespaces, operator, apps);
                assert!(pod.is_selected_by(&selector));
                assert!(Marks::of(&pod).include(Marks::required_by(&selector)), "{selector:?}");
            }
        }
    }

    #[test]
    fn most_other_pods_are_skipped() {
        let required = Marks::required_by(&selector(Some(&["shop"]), Operator::In, &["web"]));
        let others = (0..100).map(|number| Marks::of(&pod("shop", &format!("app-{number}"))));
        assert!(others.filter(|marks| marks.include(required)).count() < 10);
    }
}
