//! Finds the line of a key. Values are validated after they are deserialised, when they have lost their places.

use serde_saphyr::granit_parser::{Event, Parser};

/// A mapping or a list that has started and not yet ended.
struct Collection {
    kind: CollectionKind,
    /// How many nodes it has had so far. In a mapping, keys and values both count.
    nodes: usize,
    /// The key or the list position that is being read.
    current: String,
}

#[derive(Clone, Copy)]
enum CollectionKind {
    Mapping,
    List,
}

impl Collection {
    fn new(kind: CollectionKind) -> Self {
        Self { kind, nodes: 0, current: String::new() }
    }

    /// Moves on to the node that `event` starts.
    fn advance(&mut self, event: &Event) {
        match self.kind {
            CollectionKind::List => self.current = self.nodes.to_string(),
            CollectionKind::Mapping => {
                let is_key = self.nodes.is_multiple_of(2);
                if is_key && let Event::Scalar { value, .. } = event {
                    self.current = value.to_string();
                }
            }
        }
        self.nodes += 1;
    }
}

/// Calls `visit` for each node up to the first syntax error, with the collections around it and its line.
fn for_each_node(text: &str, mut visit: impl FnMut(&[Collection], usize)) {
    let mut open: Vec<Collection> = Vec::new();
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let starts = match event {
            Event::MappingStart { .. } => Some(CollectionKind::Mapping),
            Event::SequenceStart { .. } => Some(CollectionKind::List),
            Event::Scalar { .. } | Event::Alias { .. } => None,
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                open.pop();
                continue;
            }
            _ => continue,
        };
        if let Some(innermost) = open.last_mut() {
            innermost.advance(&event);
        }
        visit(&open, span.start.line());
        if let Some(kind) = starts {
            open.push(Collection::new(kind));
        }
    }
}

/// The line of `key`, counted from 1, or else of the nearest section around it. `key` is a path such as `zones.0.name`.
pub fn find(text: &str, key: &str) -> Option<usize> {
    let wanted: Vec<&str> = key.split('.').collect();
    let mut best_depth = 0;
    let mut best_line = None;
    for_each_node(text, |open, line| {
        if open.len() > best_depth && leads_to(open, &wanted) {
            best_depth = open.len();
            best_line = Some(line);
        }
    });
    best_line
}

/// The path of the last key up to the end of `last_line`, as far as its parts are known keys or list positions.
pub fn key_at(text: &str, last_line: usize, is_known: impl Fn(&str) -> bool) -> String {
    let is_safe = |part: &&Collection| matches!(part.kind, CollectionKind::List) || is_known(&part.current);
    let mut path = String::new();
    for_each_node(text, |open, line| {
        if line <= last_line {
            let parts: Vec<&str> = open.iter().take_while(is_safe).map(|part| part.current.as_str()).collect();
            path = parts.join(".");
        }
    });
    path
}

/// Whether the path to the node that is being read is `wanted`, or the start of it.
fn leads_to(open: &[Collection], wanted: &[&str]) -> bool {
    open.len() <= wanted.len() && open.iter().zip(wanted).all(|(collection, part)| collection.current == *part)
}
