//! The measured accuracy, as JSON and as text.

use serde_json::{Map, Value, json};

use super::trial::{Scores, TrialScores};

const LABEL_WIDTH: usize = 20;
const CELL_WIDTH: usize = 18;

/// One contender's accuracy.
pub struct Measured {
    pub name: String,
    /// The fusion first, if there are two cameras.
    pub trials: Vec<TrialScores>,
}

/// All that was measured.
pub struct Report {
    pub pictures: usize,
    pub min_score: f32,
    pub is_model_labelled: bool,
    /// The rig's own model is first.
    pub models: Vec<Measured>,
}

impl Report {
    /// The rig's own model stands at the top level, and again as the first of `models`.
    pub fn as_json(&self) -> Value {
        let mut all = json!({ "pictures": self.pictures });
        for trial in &self.models[0].trials {
            all[trial.name] = trial_as_json(trial);
        }
        all["min_score"] = self.min_score.to_string().parse::<f64>().ok().into();
        all["model_labelled"] = self.is_model_labelled.into();
        all["models"] = self.models.iter().map(model_as_json).collect();
        all
    }

    pub fn as_text(&self) -> String {
        if let [only] = &self.models[..] { self.by_class(&only.trials) } else { self.by_model() }
    }

    fn by_class(&self, trials: &[TrialScores]) -> String {
        let average = |scores: &Scores| format!("{:.1} ({:.1})", scores.average.ap50, scores.average.ap);
        let tally =
            |scores: &Scores| format!("{} ({})", figure(scores.tally.precision()), figure(scores.tally.recall()));
        let mut text = format!("AP at IoU 0.5 (and from 0.5 to 0.95) over {} pictures\n", self.pictures);
        text += &class_table(trials, "mean", average);
        text += &format!("\nPrecision (and recall) at `min_score: {}`\n", self.min_score);
        text + &class_table(trials, "all", tally)
    }

    fn by_model(&self) -> String {
        let first = &self.models[0].trials;
        let mut header = vec!["Model".to_owned(), "mAP50".into(), "mAP".into(), "Precision".into(), "Recall".into()];
        header.extend(first.iter().skip(1).map(|trial| format!("{} only", trial.name)));
        header.extend(first[0].classes.keys().cloned());
        let mut rows = vec![header];
        for Measured { name, trials } in &self.models {
            let Scores { average, tally } = trials[0].all;
            let mut figures = vec![Some(average.ap50), Some(average.ap), tally.precision(), tally.recall()];
            figures.extend(trials.iter().skip(1).map(|trial| Some(trial.all.average.ap50)));
            figures.extend(trials[0].classes.values().map(|scores| Some(scores.average.ap50)));
            rows.push(std::iter::once(name.clone()).chain(figures.into_iter().map(figure)).collect());
        }
        let Self { pictures, min_score, .. } = self;
        let legend = "The columns after them are AP at IoU 0.5.";
        format!(
            "{pictures} pictures. Precision and recall are at `min_score: {min_score}`. {legend}\n{}",
            aligned(&rows)
        )
    }
}

fn model_as_json(model: &Measured) -> Value {
    let mut all = json!({ "model": model.name });
    for trial in &model.trials {
        all[trial.name] = trial_as_json(trial);
    }
    all
}

fn trial_as_json(trial: &TrialScores) -> Value {
    let mut classes = Map::new();
    for (name, Scores { average, tally }) in &trial.classes {
        let scores = json!({
            "ap50": average.ap50,
            "ap": average.ap,
            "precision": tally.precision(),
            "recall": tally.recall(),
            "objects": tally.objects,
        });
        classes.insert(name.clone(), scores);
    }
    let Scores { average, tally } = trial.all;
    json!({
        "map50": average.ap50,
        "map": average.ap,
        "precision": tally.precision(),
        "recall": tally.recall(),
        "classes": classes,
    })
}

/// A row for each class, and one named `last` for all of them.
fn class_table(trials: &[TrialScores], last: &str, cell: impl Fn(&Scores) -> String) -> String {
    let line = |label: &str, cells: Vec<String>| {
        let cells: String = cells.iter().map(|cell| format!("{cell:>CELL_WIDTH$}")).collect();
        format!("{label:<LABEL_WIDTH$}{cells}\n")
    };
    let mut text = line("", trials.iter().map(|trial| trial.name.to_owned()).collect());
    for class in trials[0].classes.keys() {
        text += &line(class, trials.iter().filter_map(|trial| trial.classes.get(class)).map(&cell).collect());
    }
    text + &line(last, trials.iter().map(|trial| cell(&trial.all)).collect())
}

/// The first column to the left, and the others to the right.
fn aligned(rows: &[Vec<String>]) -> String {
    let width_of = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let mut text = String::new();
    for row in rows {
        text += &format!("{:<width$}", row[0], width = width_of(0));
        for (column, cell) in row.iter().enumerate().skip(1) {
            text += &format!("  {cell:>width$}", width = width_of(column));
        }
        text.push('\n');
    }
    text
}

fn figure(percent: Option<f64>) -> String {
    percent.map_or_else(|| "-".into(), |percent| format!("{percent:.1}"))
}
