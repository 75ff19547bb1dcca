//! Finds the selectors that match a pod without trying each of thousands.

use std::collections::HashMap;

use crate::{Operator, Pod, PodSelector};

/// Trying this many selectors takes less time than looking up a pod's labels.
const FEW: usize = 4;

/// Pod selectors, each filed under the values of its rarest `In` requirement.
#[derive(Default)]
pub struct SelectorIndex<'a> {
    selectors: Vec<&'a PodSelector>,
    by_label: HashMap<(&'a str, &'a str), Vec<usize>>,
    /// Those with no such requirement, which every pod is tried against.
    unfiled: Vec<usize>,
}

impl<'a> SelectorIndex<'a> {
    pub fn new(selectors: impl IntoIterator<Item = &'a PodSelector>) -> Self {
        let selectors = Vec::from_iter(selectors);
        if selectors.len() <= FEW {
            return Self { unfiled: (0..selectors.len()).collect(), selectors, ..Self::default() };
        }
        let listed = |selector: &'a PodSelector| {
            let rules = selector.requirements.iter().filter(|rule| rule.operator == Operator::In);
            rules.map(|rule| rule.values.iter().map(|value| (&*rule.key, &**value)))
        };
        let mut uses = HashMap::<_, usize>::new();
        for label in selectors.iter().flat_map(|selector| listed(selector)).flatten() {
            *uses.entry(label).or_default() += 1;
        }
        let mut index = Self::default();
        for (at, selector) in selectors.iter().enumerate() {
            match listed(selector)
                .min_by_key(|labels| labels.clone().map(|l| uses[&l]).sum::<usize>())
            {
                Some(labels) => labels.for_each(|l| index.by_label.entry(l).or_default().push(at)),
                None => index.unfiled.push(at),
            }
        }
        Self { selectors, ..index }
    }

    /// The positions of the selectors that match `pod`, in order.
    pub fn selecting(&self, pod: &Pod) -> Vec<usize> {
        let labels = pod.labels.iter().take_while(|_| !self.by_label.is_empty());
        let filed = labels.filter_map(|(key, value)| self.by_label.get(&(&**key, &**value)));
        let tried = self.unfiled.iter().chain(filed.flatten()).copied();
        let mut found = Vec::from_iter(tried.filter(|at| pod.is_selected_by(self.selectors[*at])));
        found.sort_unstable();
        found.dedup();
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Requirement;

    #[test]
    fn it_finds_what_trying_each_selector_finds() {
        let selector = |rules: &[(&str, Operator, &[&str])]| {
            let rules = rules
                .iter()
                .map(|(key, operator, values)| Requirement::new(*key, *operator, values.to_vec()));
            PodSelector { namespaces: None, requirements: rules.collect() }
        };
        let selectors = [
            selector(&[
                ("team", Operator::In, &["shop"]),
                ("app", Operator::In, &["web", "web", "db"]),
            ]),
            selector(&[("team", Operator::In, &["shop"]), ("app", Operator::In, &["cart"])]),
            selector(&[("app", Operator::NotIn, &["cart"])]),
            selector(&[("app", Operator::In, &[])]),
            PodSelector { namespaces: Some(vec!["other".into()]), ..selector(&[]) },
            selector(&[]),
        ];
        let labels = [("team".into(), "shop".into()), ("app".into(), "web".into())];
        let pod = Pod { labels: labels.into(), ..Pod::default() };
        assert_eq!(SelectorIndex::new(&selectors).selecting(&pod), [0, 2, 5]);
        assert_eq!(SelectorIndex::new(&selectors[..FEW]).selecting(&pod), [0, 2]);
    }
}
