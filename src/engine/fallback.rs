//! The order in which builds are tried until one passes: FP16, FP16 with the overflowing layers in FP32, then FP32.

use serde::{Deserialize, Serialize};

use super::Progress;
use super::worker::Stop;
use crate::domain::Check;
use crate::domain::Verdict;
use crate::error::{Blame, Error, bad_input, failure};

/// Each kill leaves a quarter of the workspace, down to this.
const MIN_WORKSPACE_MB: u32 = 16;
const MAX_KILLS: u32 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Recipe {
    /// The file's own types, with TensorRT's FP16 switch on where there is one.
    Fp16,
    /// The layers around these tensors stay in FP32.
    Mixed(Vec<String>),
    Fp32,
}

impl Recipe {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Fp16 => "FP16",
            Self::Mixed(_) => "mixed-precision",
            Self::Fp32 => "FP32",
        }
    }
}

pub trait EngineBuilder {
    /// Returns how many layers were held in FP32.
    fn build(&mut self, recipe: &Recipe, workspace_mb: u32) -> Result<usize, Stop>;
    /// Tests the engine that was built last.
    fn test(&mut self) -> Result<Verdict, Stop>;
    fn report(&self, progress: Progress);
}

#[derive(Debug, PartialEq)]
pub struct Success {
    pub recipe: Recipe,
    pub pinned_layers: usize,
    pub verdict: Verdict,
    /// Why the earlier attempts were given up.
    pub setbacks: Vec<String>,
}

/// `recipes` are tried in order; with `can_mix`, a mixed one follows an FP16 engine that overflows.
pub fn build(
    workshop: &mut impl EngineBuilder,
    mut recipes: Vec<Recipe>,
    can_mix: bool,
    mut workspace_mb: u32,
) -> Result<Success, Error> {
    let (mut setbacks, mut blame, mut kills) = (Vec::<String>::new(), Blame::Input, 0);
    while !recipes.is_empty() {
        let recipe = recipes.remove(0);
        let attempt = workshop.build(&recipe, workspace_mb).and_then(|pinned| Ok((pinned, workshop.test()?)));
        let setback = match attempt {
            Ok((pinned_layers, verdict)) if verdict.check != Check::Failed => {
                return Ok(Success { recipe, pinned_layers, verdict, setbacks });
            }
            Ok((_, verdict)) => {
                match recipe {
                    Recipe::Fp16 if can_mix && !verdict.overflowing.is_empty() => {
                        recipes.insert(0, Recipe::Mixed(verdict.overflowing.clone()))
                    }
                    // Less precision will not mend it.
                    Recipe::Fp32 => recipes.clear(),
                    _ => {}
                }
                format!("the {} engine's acceptance test {verdict}", recipe.name())
            }
            Err(Stop::Killed) if kills < MAX_KILLS => {
                (kills, workspace_mb) = (kills + 1, (workspace_mb / 4).max(MIN_WORKSPACE_MB));
                workshop.report(Progress::Warning(format!("the builder was killed, most likely for want of memory; trying again with a workspace of {workspace_mb} MB")));
                recipes.insert(0, recipe);
                continue;
            }
            Err(stop @ (Stop::Killed | Stop::Cancelled)) => return Err(stop.into()),
            Err(stop) => {
                let error = Error::from(stop);
                blame = if error.blame == Blame::System { Blame::System } else { blame };
                if setbacks.iter().any(|earlier| earlier.ends_with(&error.message)) {
                    continue;
                }
                format!("in {}, {error}", recipe.name())
            }
        };
        if let Some(next) = recipes.first() {
            workshop.report(Progress::Warning(format!("{setback}\nBuilding the {} engine instead", next.name())));
        }
        setbacks.push(setback);
    }
    let all = setbacks.join("\n");
    Err(match blame {
        Blame::System => failure!("no engine could be built: {all}"),
        _ => bad_input!(
            "no engine could be built: {all}\nRun `pitviper inspect` on the model, or export it again with `opset=16 simplify=True`"
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Answers each build from a script, and records what was asked.
    struct Scripted(Vec<Result<Verdict, Stop>>, Vec<(Recipe, u32)>);

    impl EngineBuilder for Scripted {
        fn build(&mut self, recipe: &Recipe, workspace_mb: u32) -> Result<usize, Stop> {
            self.1.push((recipe.clone(), workspace_mb));
            if self.0[0].is_err() { self.0.remove(0).map(|_| 0) } else { Ok(0) }
        }
        fn test(&mut self) -> Result<Verdict, Stop> {
            self.0.remove(0)
        }
        fn report(&self, _: Progress) {}
    }

    fn verdict(check: Check, overflowing: &[&str]) -> Result<Verdict, Stop> {
        Ok(Verdict {
            check,
            overflowing: overflowing.iter().map(|&name| name.into()).collect(),
            ..Verdict::unverified(String::new())
        })
    }

    fn run(script: Vec<Result<Verdict, Stop>>) -> (Result<Recipe, Error>, Vec<(Recipe, u32)>) {
        let mut workshop = Scripted(script, Vec::new());
        (build(&mut workshop, vec![Recipe::Fp16, Recipe::Fp32], true, 1024).map(|success| success.recipe), workshop.1)
    }

    #[test]
    fn an_overflow_is_repaired_by_layer_and_then_wholly() {
        let (failed, passed) = (verdict(Check::Failed, &["square"]), verdict(Check::Passed, &[]));
        assert_eq!(run(vec![failed.clone(), passed.clone()]).0, Ok(Recipe::Mixed(vec!["square".into()])));
        assert_eq!(run(vec![failed.clone(), failed.clone(), passed]).0, Ok(Recipe::Fp32));
        assert_eq!(run(vec![failed; 3]).0.unwrap_err().exit_status(), 78);
    }

    #[test]
    fn a_crash_leads_to_the_other_precision() {
        assert_eq!(run(vec![Err(Stop::Crashed("crashed".into())), verdict(Check::Passed, &[])]).0, Ok(Recipe::Fp32));
    }

    #[test]
    fn each_kill_shrinks_the_workspace_until_it_gives_up() {
        let (result, builds) = run(vec![Err(Stop::Killed); 4]);
        assert_eq!(builds.iter().map(|build| build.1).collect::<Vec<_>>(), [1024, 256, 64, 16]);
        assert_eq!(result.unwrap_err().exit_status(), 1);
    }

    #[test]
    fn a_parser_error_is_told_once() {
        let (result, _) = run(vec![Err(Stop::Refused(bad_input!("node `x` is wrong"))); 2]);
        assert_eq!(result.unwrap_err().message.matches("node `x`").count(), 1);
    }
}
