//! Class names: from the model's metadata, or COCO's.

use std::collections::BTreeMap;

use super::{Graph, Overrides};
use crate::error::{Result, bad_input};

const MAX_CLASSES: usize = 10_000;

const COCO: &str = "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,\
    parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,handbag,tie,\
    suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,tennis racket,\
    bottle,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,\
    chair,couch,potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,\
    toaster,sink,refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush";

/// Of COCO's category numbers 0 to 90, which DETR uses, those that name none of the 80.
const UNUSED_COCO_IDS: [usize; 11] = [0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83];

/// Whether these are COCO's classes, which means that the model was trained on colour pictures.
pub fn is_coco(names: &[String]) -> bool {
    names.len() <= 92 && COCO.split(',').filter(|coco| names.iter().any(|name| name == coco)).count() >= 70
}

/// The names that are known before the outputs are looked at.
pub struct Known {
    pub names: Vec<String>,
    pub from_metadata: bool,
}

impl Known {
    pub fn find(graph: &Graph, overrides: &Overrides) -> Option<Self> {
        let set = overrides.labels.clone().map(|names| Self { names, from_metadata: false });
        set.or_else(|| Some(Self { names: in_metadata(graph)?, from_metadata: true }))
    }
}

/// Exporters write a Python list or dictionary, which is also YAML.
pub fn in_metadata(graph: &Graph) -> Option<Vec<String>> {
    ["names", "classes", "labels", "id2label"].iter().filter_map(|key| graph.metadata(key)).find_map(|text| {
        let numbered = || {
            let map = serde_saphyr::from_str::<BTreeMap<String, String>>(text).ok()?;
            (0..map.len()).map(|index| map.get(&index.to_string()).cloned()).collect()
        };
        serde_saphyr::from_str::<Vec<String>>(text).ok().or_else(numbered).filter(|names| !names.is_empty())
    })
}

/// The names for a model with `count` classes, where they came from, and a warning if they are only numbers.
/// `count` is `None` where the outputs do not tell it.
pub fn resolve(known: Option<Known>, count: Option<usize>) -> Result<(Vec<String>, &'static str, Option<String>)> {
    if let Some(count @ (0 | MAX_CLASSES..)) = count {
        return Err(bad_input!("the model has {count} classes; 1 to {} are allowed", MAX_CLASSES - 1));
    }
    let mut coco: Vec<String> = COCO.split(',').map(String::from).collect();
    match (known, count) {
        (Some(Known { names, from_metadata }), Some(count)) if names.len() != count => Err(bad_input!(
            "{} {} class names, but the model has {count} classes. Set `model.labels` to all {count} names in the \
             model's order; to keep only some classes, use `model.classes`",
            if from_metadata { "the model's metadata has" } else { "`labels` has" },
            names.len()
        )),
        (Some(known), _) => Ok((known.names, if known.from_metadata { "metadata" } else { "labels" }, None)),
        (None, Some(80)) => Ok((coco, "COCO", None)),
        (None, Some(91)) => {
            for id in UNUSED_COCO_IDS {
                coco.insert(id, format!("class_{id}"));
            }
            Ok((coco, "COCO", None))
        }
        (None, None) => {
            let warning =
                "the model does not say how many classes it has, so COCO's 80 are assumed; set `model.labels`";
            Ok((coco, "COCO", Some(warning.into())))
        }
        (None, Some(count)) => {
            let warning =
                format!("the model's {count} classes have no names, so they are numbered; set `model.labels`");
            Ok(((0..count).map(|index| format!("class_{index}")).collect(), "numbers", Some(warning)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coco_is_numbered_both_ways() {
        let (dense, ..) = resolve(None, Some(80)).unwrap();
        assert_eq!((dense.len(), &*dense[11], &*dense[79]), (80, "stop sign", "toothbrush"));
        let (sparse, ..) = resolve(None, Some(91)).unwrap();
        assert_eq!(
            [1, 13, 27, 67, 72, 90].map(|id| &*sparse[id]).join(","),
            "person,stop sign,backpack,dining table,tv,toothbrush"
        );
        assert!(is_coco(&dense) && is_coco(&sparse) && !is_coco(&dense[..3]));
    }
}
