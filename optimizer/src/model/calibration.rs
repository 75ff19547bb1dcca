//! Puts unlike work on one scale, so that one ratio of work to cost can serve all pods.
//!
//! A GPU's work and a vCPU's differ in unit and in price, and a pod that is not elastic does no work worth
//! paying for. Added up as they are, a block whose work is dear would lower the ratio, and that rewards
//! overpaying for the others' speed. So each block's work is scaled until a dollar buys the same amount of it.

use super::Model;
use super::scoring::{BLOCKS, Scales};

/// Classes of a block from which its price is estimated. An error of a tenth only misprices speed by a tenth.
const SAMPLE: usize = 64;

impl Model<'_> {
    /// The first block keeps its own unit.
    pub(super) fn calibrate(&self) -> Scales {
        let mut members = [const { Vec::new() }; BLOCKS];
        for (at, class) in self.classes.iter().enumerate() {
            class.work.iter().for_each(|work| members[work.block].push((at, *work)));
        }
        if members.iter().filter(|members| !members.is_empty()).count() < 2 {
            return [1.0; BLOCKS];
        }
        let ratios = members.map(|members| {
            let (mut cost, mut done) = (0.0, 0.0);
            for &(class, work) in members.iter().step_by(members.len().div_ceil(SAMPLE).max(1)) {
                let (units, class) = (f64::from(self.residual.units[class]), &self.classes[class]);
                let on_market = |at: usize| {
                    let new = self.candidates.new.get(at).filter(|new| new.commitment.is_none())?;
                    let free = &self.capacities.at(at).free;
                    let shares =
                        class.size.needs.iter().map(|&(of, need)| need as f64 / free[of] as f64);
                    let work =
                        self.discounted(work, Some(new.type_index), new.offering.planned_risk());
                    Some((new.price * shares.fold(0.0, f64::max), work))
                };
                let options = class.candidates.ones().filter_map(on_market);
                let best =
                    options.min_by(|a, b| (a.0 * b.1).total_cmp(&(b.0 * a.1))).unwrap_or_default();
                (cost, done) = (cost + units * best.0, done + units * best.1);
            }
            Some(done / cost).filter(|ratio| ratio.is_normal())
        });
        let first = ratios.into_iter().flatten().next();
        ratios.map(|ratio| first.zip(ratio).map_or(1.0, |(first, ratio)| first / ratio))
    }
}
