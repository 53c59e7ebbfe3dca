//! Class names: from the rig file, from the model's metadata, or COCO's.

use std::collections::BTreeMap;

use super::graph::Graph;
use crate::error::{Result, bad_input};
use crate::netspec::Overrides;

pub const MAX_CLASSES: usize = 9_999;

/// The metadata keys under which exporters store class names.
const METADATA_KEYS: [&str; 4] = ["names", "classes", "labels", "id2label"];

const COCO_CLASSES: usize = 80;
/// DETR and its descendants number their classes by COCO's category ids, 0 to 90, which have gaps.
const COCO_CATEGORY_IDS: usize = 91;
/// SSDs number them in the same way, but leave out id 0.
const COCO_IDS_FROM_ONE: usize = 90;
pub const COCO_CLASS_COUNTS: [usize; 3] = [COCO_CLASSES, COCO_IDS_FROM_ONE, COCO_CATEGORY_IDS];
/// The category ids that name none of COCO's classes.
const UNUSED_COCO_IDS: [usize; 11] = [0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83];
/// Exporters spell a few of COCO's names differently, so a list with this many of them is taken as COCO's.
const MIN_COCO_MATCHES: usize = 70;

const COCO: &str = "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,\
    parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,handbag,tie,\
    suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,tennis racket,\
    bottle,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,\
    chair,couch,potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,\
    toaster,sink,refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush";

/// Whether these are COCO's classes, which means that the model was trained on colour images.
pub fn is_coco(names: &[String]) -> bool {
    // A list by category id may have one more name, for the background.
    if names.len() > COCO_CATEGORY_IDS + 1 {
        return false;
    }
    let matching = COCO.split(',').filter(|coco_name| names.iter().any(|name| name == coco_name));
    matching.count() >= MIN_COCO_MATCHES
}

/// Where a model's class names come from.
#[derive(Clone, Copy, PartialEq)]
pub enum NameSource {
    RigFile,
    Metadata,
    Coco,
    Numbers,
}

impl NameSource {
    /// The word in a description's `classes_from`.
    pub fn word(self) -> &'static str {
        match self {
            Self::RigFile => "labels",
            Self::Metadata => "metadata",
            Self::Coco => "COCO",
            Self::Numbers => "numbers",
        }
    }
}

/// A model's class names, in its own order.
pub struct ClassNames {
    pub names: Vec<String>,
    pub source: NameSource,
    /// Set if the names are a guess, or only numbers.
    pub warning: Option<String>,
}

impl ClassNames {
    fn new(names: Vec<String>, source: NameSource) -> Self {
        Self { names, source, warning: None }
    }

    /// The names that are known before the outputs are looked at: the rig file's, or else the metadata's.
    pub fn given(graph: &Graph, overrides: &Overrides) -> Option<Self> {
        if let Some(names) = &overrides.labels {
            return Some(Self::new(names.clone(), NameSource::RigFile));
        }
        let names = in_metadata(graph)?;
        Some(Self::new(names, NameSource::Metadata))
    }

    /// The names for a model with `count` classes. `count` is `None` where the outputs do not tell it.
    pub fn resolve(given: Option<Self>, count: Option<usize>) -> Result<Self> {
        if let Some(count) = count
            && !(1..=MAX_CLASSES).contains(&count)
        {
            return Err(bad_input!("the model has {count} classes; 1 to {MAX_CLASSES} are allowed"));
        }
        let Some(given) = given else { return Ok(Self::guess(count.unwrap_or(COCO_CLASSES))) };
        if let Some(count) = count
            && given.names.len() != count
        {
            let source = if given.source == NameSource::Metadata { "the model's metadata" } else { "`labels`" };
            return Err(bad_input!(
                "{source} has {} class names, but the model has {count} classes. Set `model.labels` to all {count} \
                 names in the model's order; to keep only some classes, use `model.classes`",
                given.names.len()
            ));
        }
        Ok(given)
    }

    /// The names for a model that comes with none.
    fn guess(count: usize) -> Self {
        let mut coco: Vec<String> = COCO.split(',').map(String::from).collect();
        if count == COCO_CLASSES {
            return Self::new(coco, NameSource::Coco);
        }
        if !COCO_CLASS_COUNTS.contains(&count) {
            return Self::numbered(count);
        }
        for id in UNUSED_COCO_IDS {
            coco.insert(id, numbered_name(id));
        }
        Self::new(coco.split_off(COCO_CATEGORY_IDS - count), NameSource::Coco)
    }

    pub fn numbered(count: usize) -> Self {
        let names = (0..count).map(numbered_name).collect();
        let warning =
            format!("the model's classes have no names, so they are numbered; set `model.labels` to all {count}");
        Self { names, source: NameSource::Numbers, warning: Some(warning) }
    }
}

fn numbered_name(class: usize) -> String {
    format!("class_{class}")
}

/// The class names in the model's metadata, if it has any.
pub fn in_metadata(graph: &Graph) -> Option<Vec<String>> {
    for key in METADATA_KEYS {
        if let Some(text) = graph.metadata(key)
            && let Some(names) = parse_names(text)
            && !names.is_empty()
        {
            return Some(names);
        }
    }
    None
}

/// Exporters write a Python list, or a dictionary from class numbers to names. Both are also YAML.
fn parse_names(text: &str) -> Option<Vec<String>> {
    if let Ok(list) = serde_saphyr::from_str::<Vec<String>>(text) {
        return Some(list);
    }
    let by_number = serde_saphyr::from_str::<BTreeMap<String, String>>(text).ok()?;
    (0..by_number.len()).map(|class| by_number.get(&class.to_string()).cloned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coco_is_numbered_both_ways() {
        let by_class = ClassNames::resolve(None, Some(80)).unwrap().names;
        assert_eq!(by_class.len(), 80);
        assert_eq!(by_class[11], "stop sign");
        assert_eq!(by_class[79], "toothbrush");

        let by_category_id = ClassNames::resolve(None, Some(91)).unwrap().names;
        let picked = [1, 13, 27, 67, 72, 90].map(|id| by_category_id[id].as_str());
        assert_eq!(picked, ["person", "stop sign", "backpack", "dining table", "tv", "toothbrush"]);

        assert!(is_coco(&by_class));
        assert!(is_coco(&by_category_id));
        assert!(!is_coco(&by_class[..3]));
    }
}
