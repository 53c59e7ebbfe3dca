//! Where the mappings of a YAML text, and their keys and values, stand in it.

use std::ops::Range;

use serde_saphyr::granit_parser::{Event, Parser, Span, StructureStyle};

/// A value, and the bytes that it takes. A collection in block style ends with its last value.
pub struct Node {
    pub kind: Kind,
    pub bytes: Range<usize>,
}

/// As much of a node as an edit needs to know.
pub enum Kind {
    Scalar(String),
    Alias,
    /// Its keys and values take turns in `children`.
    Mapping {
        is_flow: bool,
        children: Vec<Node>,
    },
    List,
}

/// One key of a mapping, with its value.
pub struct Entry<'a> {
    pub key: &'a Node,
    pub value: &'a Node,
}

impl Node {
    /// The top of `text`, which the deserialiser must have accepted: that bounds its depth.
    pub fn parse(text: &str) -> Option<Self> {
        next_node(&mut Parser::new_from_str(text).map_while(Result::ok))
    }

    /// The keys and values of a mapping, and nothing for any other node.
    pub fn children(&self) -> &[Node] {
        match &self.kind {
            Kind::Mapping { children, .. } => children,
            _ => &[],
        }
    }

    pub fn entry(&self, name: &str) -> Option<Entry<'_>> {
        let mut entries = self.children().chunks_exact(2).map(|pair| Entry { key: &pair[0], value: &pair[1] });
        entries.find(|entry| matches!(&entry.key.kind, Kind::Scalar(key) if key == name))
    }
}

type Events<'a, 'text> = &'a mut dyn Iterator<Item = (Event<'text>, Span)>;

fn next_node(events: Events) -> Option<Node> {
    loop {
        let (event, span) = events.next()?;
        if let Some(node) = node_starting_with(event, span, events) {
            return Some(node);
        }
    }
}

/// `None` if `event` starts no node.
fn node_starting_with(event: Event, span: Span, events: Events) -> Option<Node> {
    let mut bytes = span.byte_range()?;
    let kind = match event {
        Event::Scalar { value, .. } => Kind::Scalar(value.into_owned()),
        Event::Alias { .. } => Kind::Alias,
        Event::MappingStart { style, .. } => {
            let is_flow = style == StructureStyle::Flow;
            Kind::Mapping { is_flow, children: read_children(is_flow, &mut bytes, events)? }
        }
        Event::SequenceStart { style, .. } => {
            read_children(style == StructureStyle::Flow, &mut bytes, events)?;
            Kind::List
        }
        _ => return None,
    };
    Some(Node { kind, bytes })
}

/// Reads to the end of a collection, and extends its `bytes` to there.
fn read_children(is_flow: bool, bytes: &mut Range<usize>, events: Events) -> Option<Vec<Node>> {
    let mut children = Vec::new();
    loop {
        let (event, span) = events.next()?;
        if matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. }) {
            if is_flow {
                bytes.end = span.byte_range()?.start + 1;
            }
            return Some(children);
        }
        if let Some(child) = node_starting_with(event, span, events) {
            if !child.bytes.is_empty() {
                bytes.end = child.bytes.end;
            }
            children.push(child);
        }
    }
}
