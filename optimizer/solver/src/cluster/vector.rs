//! Resources as short vectors of floats. They guide the search; whether a pod fits is decided in integers.

use std::array;

use crate::bin::{Capacity, Size};

/// Resources after the first this many have no price, which can only lower a bound.
pub(super) const DIMENSIONS: usize = 8;

pub(super) type Vector = [f32; DIMENSIONS];

pub(super) const ZERO: Vector = [0.0; DIMENSIONS];

pub(super) fn of_size(size: &Size) -> Vector {
    array::from_fn(|resource| size.need(resource) as f32)
}

pub(super) fn of_capacity(capacity: &Capacity) -> Vector {
    array::from_fn(|resource| capacity.free.get(resource).map_or(0.0, |free| *free as f32))
}

#[inline]
pub(super) fn zip(a: &Vector, b: &Vector, join: impl Fn(f32, f32) -> f32) -> Vector {
    array::from_fn(|at| join(a[at], b[at]))
}

/// Adds in pairs, which the compiler can do side by side.
#[inline]
pub(super) fn sum(a: &Vector) -> f32 {
    ((a[0] + a[4]) + (a[2] + a[6])) + ((a[1] + a[5]) + (a[3] + a[7]))
}

#[inline]
pub(super) fn dot(a: &Vector, b: &Vector) -> f32 {
    sum(&zip(a, b, |a, b| a * b))
}

#[inline]
pub(super) fn add_scaled(total: &mut Vector, a: &Vector, factor: f32) {
    *total = zip(total, a, |total, a| total + factor * a);
}

/// `a / b`, and 0 where `b` is.
#[inline]
pub(super) fn over(a: &Vector, b: &Vector) -> Vector {
    zip(a, b, |a, b| if b > 0.0 { a / b } else { 0.0 })
}

#[inline]
pub(super) fn largest(a: &Vector) -> f32 {
    a.iter().fold(0.0, |most, a| if *a > most { *a } else { most })
}
