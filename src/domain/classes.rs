//! Which objects a zone, line, mask or alarm is for.

use super::folded;

/// Whether a list of classes covers `label`. An empty list covers all.
pub fn applies_to(classes: &[String], label: &str) -> bool {
    classes.is_empty() || classes.iter().any(|class| is_same_class(class, label))
}

pub fn is_same_class(class: &str, label: &str) -> bool {
    // The plain comparison comes first because folding allocates.
    class == label || folded(class) == folded(label)
}
