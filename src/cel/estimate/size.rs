//! How large the cost estimate takes a value to be, and the paths by which it asks the schema.

use std::cell::RefCell;
use std::rc::Rc;

use crate::cel::schema::{Schema, Shape, is_reserved, unescape};

/// Bounds on the number of characters, bytes, items or entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub min: u64,
    pub max: u64,
}

impl Size {
    pub const UNKNOWN: Self = Self::up_to(u64::MAX);

    pub const fn up_to(max: u64) -> Self {
        Self { min: 0, max }
    }

    pub const fn exactly(size: u64) -> Self {
        Self { min: size, max: size }
    }

    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// The size of a string after `replace(old, new)`.
    pub fn replacing(self, old: Self, new: Self) -> Self {
        let bound = |text: u64, old: u64, new: u64, keeps_size: bool| match old {
            0 => text.saturating_add(1).saturating_mul(new).saturating_add(text),
            _ if keeps_size => text,
            _ => text.div_ceil(old).saturating_mul(new),
        };
        Self {
            min: bound(self.min, old.max, new.min, old.max <= new.min),
            max: bound(self.max, old.min, new.max, new.max <= old.min),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { min: self.min.saturating_add(other.min), max: self.max.saturating_add(other.max) }
    }
}

/// The sizes of the keys and values of a list or map that the expression builds.
#[derive(Clone, Copy, Debug)]
pub struct Entries {
    pub is_list: bool,
    pub key: Size,
    pub value: Size,
}

impl Entries {
    pub fn of_list(value: Size) -> Self {
        Self { is_list: true, key: Size::exactly(1), value }
    }

    pub fn union(this: Option<Self>, that: Option<Self>) -> Option<Self> {
        let (this, that) = this.zip(that)?;
        Some(Self { key: this.key.union(that.key), value: this.value.union(that.value), ..this })
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Step<'e> {
    Field(&'e str),
    Element,
    Key,
    Position,
}

/// The steps from a variable to a value.
///
/// The server keeps these in Go slices and extends them with `append`, so two paths from one parent share their last
/// step whenever the parent has spare capacity. That changes real estimates, and is therefore reproduced.
#[derive(Clone, Debug, Default)]
pub struct Path<'e> {
    steps: Option<Rc<RefCell<Vec<Step<'e>>>>>,
    length: usize,
}

impl<'e> Path<'e> {
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn then(&self, step: Step<'e>) -> Self {
        match &self.steps {
            Some(shared) if !self.length.is_power_of_two() => {
                let mut steps = shared.borrow_mut();
                match steps.get_mut(self.length) {
                    Some(taken) => *taken = step,
                    None => steps.push(step),
                }
                Self { steps: Some(shared.clone()), length: self.length + 1 }
            }
            _ => self.copied_then(step),
        }
    }

    pub fn copied_then(&self, step: Step<'e>) -> Self {
        let mut steps = self.steps.as_ref().map_or(Vec::new(), |steps| steps.borrow()[..self.length].to_vec());
        steps.push(step);
        Self { length: steps.len(), steps: Some(Rc::new(RefCell::new(steps))) }
    }

    /// `sizeEstimator.EstimateSize`. It takes the first step for `self`, whatever that step is.
    pub fn size_in(&self, root: &dyn Schema) -> Option<Size> {
        let steps = self.steps.as_ref()?.borrow();
        let mut schema = root;
        for (index, step) in steps[..self.length].iter().enumerate().skip(1) {
            schema = match (step, schema.shape()) {
                (Step::Field(field), Shape::Object) if !is_reserved(field) => schema.property(&unescape(field))?,
                (Step::Element, Shape::List | Shape::Map) => schema.element()?,
                (Step::Key, Shape::Map) if index + 1 == self.length => return Some(Size::up_to(0)),
                _ => return None,
            };
        }
        Some(Size::up_to(schema.max_size()))
    }
}
