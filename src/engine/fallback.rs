//! The order in which builds are tried until one passes: FP16, FP16 with the overflowing layers in FP32, then FP32.
//!
//! A shortage of memory is met with a smaller workspace before another precision is tried, since FP32 needs more.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::control::{JobError, says_out_of_memory};
use super::progress::Progress;
use crate::domain::{Check, Precision, Verdict};
use crate::error::{Blame, Error, bad_input, failure};

/// A build that runs out of memory is tried again at most this often, each time with a smaller workspace.
const MAX_SHRINKS: u32 = 3;
const WORKSPACE_DIVISOR: u32 = 4;
const MIN_WORKSPACE_MB: u32 = 16;

/// The precision in which to build an engine.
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

    pub fn precision(&self) -> Precision {
        match self {
            Self::Fp16 => Precision::Fp16,
            Self::Mixed(_) => Precision::Mixed,
            Self::Fp32 => Precision::Fp32,
        }
    }
}

/// Does the slow work that [`build`] decides on.
pub trait EngineBuilder {
    /// Returns how many layers were held in FP32.
    fn build(&mut self, recipe: &Recipe, workspace_mb: u32) -> Result<usize, JobError>;
    /// Tests the engine that was built last.
    fn test(&mut self) -> Result<Verdict, JobError>;
    fn report(&self, progress: Progress);
}

/// What may be tried.
pub struct FallbackOptions {
    /// In order of preference.
    pub recipes: Vec<Recipe>,
    /// Whether a mixed recipe may follow an FP16 engine that overflows.
    pub can_mix: bool,
    /// The builder's workspace in the first attempt.
    pub workspace_mb: u32,
    /// Whether a lesser engine will do when the machine is at fault. It will not if there is one already.
    pub can_settle: bool,
}

/// An engine that did not fail its acceptance test.
#[derive(Debug, PartialEq)]
pub struct AcceptedBuild {
    pub recipe: Recipe,
    /// How many layers were held in FP32.
    pub pinned_layers: usize,
    pub verdict: Verdict,
    /// Why the earlier attempts were given up.
    pub setbacks: Vec<String>,
    /// The machine was at fault in an earlier attempt, so a better engine may be possible later.
    pub is_provisional: bool,
}

/// Builds and tests engines until one is accepted, or nothing is left to try.
pub fn build(builder: &mut impl EngineBuilder, options: FallbackOptions) -> Result<AcceptedBuild, Error> {
    let mut attempts = Attempts::new(options);
    while let Some(recipe) = attempts.remaining.pop_front() {
        match build_and_test(builder, &recipe, attempts.workspace_mb) {
            Ok(TestedBuild { pinned_layers, verdict }) if verdict.check != Check::Failed => {
                return Ok(attempts.accept(recipe, TestedBuild { pinned_layers, verdict }));
            }
            Ok(tested) => attempts.on_failed_test(builder, &recipe, &tested.verdict),
            Err(error) if !attempts.can_settle && Error::from(error.clone()).blame == Blame::System => {
                return Err(error.into());
            }
            Err(error) if attempts.is_worth_shrinking_for(&error) => {
                attempts.on_shortage(builder, recipe, &error);
            }
            // These would end a build in another precision too.
            Err(error @ (JobError::Killed | JobError::Interrupted(_) | JobError::Cancelled)) => {
                return Err(error.into());
            }
            Err(error) => attempts.on_error(builder, &recipe, error.into()),
        }
    }
    Err(attempts.final_error())
}

struct TestedBuild {
    pinned_layers: usize,
    verdict: Verdict,
}

fn build_and_test(
    builder: &mut impl EngineBuilder,
    recipe: &Recipe,
    workspace_mb: u32,
) -> Result<TestedBuild, JobError> {
    let pinned_layers = builder.build(recipe, workspace_mb)?;
    let verdict = builder.test()?;
    Ok(TestedBuild { pinned_layers, verdict })
}

/// What has gone wrong so far, and what is left to try.
struct Attempts {
    remaining: VecDeque<Recipe>,
    can_mix: bool,
    can_settle: bool,
    asked_workspace_mb: u32,
    workspace_mb: u32,
    shrinks: u32,
    /// The distinct errors of the attempts that reached no verdict.
    errors: Vec<Error>,
    /// Those errors and the failed tests, in words for the operator.
    setbacks: Vec<String>,
}

impl Attempts {
    fn new(options: FallbackOptions) -> Self {
        Self {
            remaining: options.recipes.into(),
            can_mix: options.can_mix,
            can_settle: options.can_settle,
            asked_workspace_mb: options.workspace_mb,
            workspace_mb: options.workspace_mb,
            shrinks: 0,
            errors: Vec::new(),
            setbacks: Vec::new(),
        }
    }

    fn on_failed_test(&mut self, builder: &impl EngineBuilder, recipe: &Recipe, verdict: &Verdict) {
        match recipe {
            Recipe::Fp16 if self.can_mix && !verdict.overflowing.is_empty() => {
                self.remaining.push_front(Recipe::Mixed(verdict.overflowing.clone()));
            }
            // Less precision will not fix it.
            Recipe::Fp32 => self.remaining.clear(),
            Recipe::Fp16 | Recipe::Mixed(_) => {}
        }
        self.add_setback(builder, format!("the {} engine's acceptance test {verdict}", recipe.name()));
    }

    /// A kill may have had another cause, so it earns a new try even with the smallest workspace.
    fn is_worth_shrinking_for(&self, error: &JobError) -> bool {
        let can_help = self.workspace_mb > MIN_WORKSPACE_MB || *error == JobError::Killed;
        error.is_out_of_memory() && can_help && self.shrinks < MAX_SHRINKS
    }

    fn on_shortage(&mut self, builder: &impl EngineBuilder, recipe: Recipe, error: &JobError) {
        self.shrinks += 1;
        self.workspace_mb = (self.workspace_mb / WORKSPACE_DIVISOR).max(MIN_WORKSPACE_MB);
        let cause = match error {
            JobError::Killed => "the builder was killed, most likely for want of memory".into(),
            _ => format!("memory ran out ({})", Error::from(error.clone())),
        };
        let warning = format!("{cause}; trying again with a workspace of {} MB", self.workspace_mb);
        builder.report(Progress::Warning(warning));
        self.remaining.push_front(recipe);
    }

    fn on_error(&mut self, builder: &impl EngineBuilder, recipe: &Recipe, error: Error) {
        if self.is_repeat(&error) {
            return;
        }
        self.add_setback(builder, format!("in {}, {error}", recipe.name()));
        self.errors.push(error);
    }

    /// Whether an earlier attempt ended in the same error, as a model that cannot be parsed does in every precision.
    ///
    /// TensorRT explains a failed build only in text, so whole errors are compared, with their messages. No wording
    /// is relied on, and the answer decides only whether the operator is told twice.
    fn is_repeat(&self, error: &Error) -> bool {
        self.errors.contains(error)
    }

    fn add_setback(&mut self, builder: &impl EngineBuilder, setback: String) {
        if let Some(next) = self.remaining.front() {
            builder.report(Progress::Warning(format!("{setback}\nBuilding the {} engine instead", next.name())));
        }
        self.setbacks.push(setback);
    }

    fn was_machine_at_fault(&self) -> bool {
        self.errors.iter().any(|error| error.blame == Blame::System)
    }

    fn accept(mut self, recipe: Recipe, tested: TestedBuild) -> AcceptedBuild {
        let is_shrunk = self.workspace_mb < self.asked_workspace_mb;
        if is_shrunk {
            self.setbacks.push(format!(
                "for want of memory it was built with a workspace of {} MB and not {} MB, so it may be slower",
                self.workspace_mb, self.asked_workspace_mb
            ));
        }
        let is_provisional = is_shrunk || self.was_machine_at_fault();
        let TestedBuild { pinned_layers, verdict } = tested;
        AcceptedBuild { recipe, pinned_layers, verdict, setbacks: self.setbacks, is_provisional }
    }

    /// The model is blamed only if the machine was at fault in none of the attempts.
    fn final_error(&self) -> Error {
        let setbacks = self.setbacks.join("\n");
        if says_out_of_memory(&setbacks) {
            // TensorRT has the same words for a workspace that is too small.
            return failure!(
                "no engine could be built: {setbacks}\nStop other programs, or reboot. If memory is not short, raise \
                 `model.engine.workspace_mb` from {}",
                self.asked_workspace_mb
            );
        }
        if self.was_machine_at_fault() {
            return failure!("no engine could be built: {setbacks}");
        }
        bad_input!(
            "no engine could be built: {setbacks}\nRun `pitviper inspect` on the model, or export it again with \
             `opset=16 simplify=True`"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How one attempt ends: its build fails, or its test gives a verdict.
    type Outcome = Result<Verdict, JobError>;

    /// Answers each attempt from a script, and records the workspace that each was given.
    struct ScriptedBuilder {
        script: VecDeque<Outcome>,
        last_verdict: Option<Verdict>,
        workspaces_mb: Vec<u32>,
    }

    impl ScriptedBuilder {
        fn new(script: Vec<Outcome>) -> Self {
            Self { script: script.into(), last_verdict: None, workspaces_mb: Vec::new() }
        }

        /// The recipe that is accepted in the end.
        fn run(&mut self) -> Result<Recipe, Error> {
            Ok(self.accepted(true)?.recipe)
        }

        fn accepted(&mut self, can_settle: bool) -> Result<AcceptedBuild, Error> {
            let recipes = vec![Recipe::Fp16, Recipe::Fp32];
            build(self, FallbackOptions { recipes, can_mix: true, workspace_mb: 1024, can_settle })
        }
    }

    impl EngineBuilder for ScriptedBuilder {
        fn build(&mut self, _: &Recipe, workspace_mb: u32) -> Result<usize, JobError> {
            self.workspaces_mb.push(workspace_mb);
            let verdict = self.script.pop_front().unwrap()?;
            self.last_verdict = Some(verdict);
            Ok(0)
        }

        fn test(&mut self) -> Result<Verdict, JobError> {
            Ok(self.last_verdict.take().unwrap())
        }

        fn report(&self, _: Progress) {}
    }

    fn passes() -> Outcome {
        Ok(Verdict { check: Check::Passed, ..Verdict::unverified(String::new()) })
    }

    fn overflows() -> Outcome {
        Ok(Verdict { check: Check::Failed, overflowing: vec!["square".into()], ..Verdict::unverified(String::new()) })
    }

    fn run(script: Vec<Outcome>) -> Result<Recipe, Error> {
        ScriptedBuilder::new(script).run()
    }

    #[test]
    fn an_overflow_is_repaired_by_layer_and_then_wholly() {
        assert_eq!(run(vec![overflows(), passes()]), Ok(Recipe::Mixed(vec!["square".into()])));
        assert_eq!(run(vec![overflows(), overflows(), passes()]), Ok(Recipe::Fp32));
        assert_eq!(run(vec![overflows(); 3]).unwrap_err().exit_status(), 78);
    }

    #[test]
    fn a_crash_leads_to_the_other_precision() {
        let crashes = Err(JobError::Crashed { status: Default::default(), how: "crashed".into() });
        assert_eq!(run(vec![crashes, passes()]), Ok(Recipe::Fp32));
    }

    #[test]
    fn an_interruption_does_not_change_the_precision() {
        let stopped = Err(JobError::Interrupted("was stopped".into()));
        assert_eq!(run(vec![stopped, passes()]).unwrap_err().exit_status(), 1);
    }

    #[test]
    fn each_kill_shrinks_the_workspace_until_it_gives_up() {
        let mut builder = ScriptedBuilder::new(vec![Err(JobError::Killed); 4]);
        let error = builder.run().unwrap_err();
        assert_eq!(builder.workspaces_mb, [1024, 256, 64, 16]);
        assert_eq!(error.exit_status(), 1);
    }

    fn runs_short() -> Outcome {
        Err(JobError::Failed(failure!("1: [defaultAllocator.cpp::allocate::20] Cuda Runtime (out of memory)")))
    }

    #[test]
    fn a_shortage_shrinks_the_workspace_before_the_precision_changes() {
        let aborts = Err(JobError::Interrupted("ran short (signal: 6) std::bad_alloc".into()));
        let mut builder = ScriptedBuilder::new(vec![runs_short(), aborts, passes()]);
        let accepted = builder.accepted(true).unwrap();
        assert_eq!(builder.workspaces_mb, [1024, 256, 64]);
        assert_eq!(accepted.recipe, Recipe::Fp16);
        assert!(accepted.is_provisional);

        let mut builder = ScriptedBuilder::new([vec![runs_short(); 4], vec![passes()]].concat());
        assert_eq!(builder.run(), Ok(Recipe::Fp32));
        assert_eq!(builder.workspaces_mb, [1024, 256, 64, 16, 16]);
    }

    #[test]
    fn only_a_fallback_that_the_machine_caused_is_provisional() {
        let is_provisional = |first| ScriptedBuilder::new(vec![first, passes()]).accepted(true).unwrap().is_provisional;
        assert!(is_provisional(Err(JobError::Failed(failure!("CUDA failed")))));
        assert!(!is_provisional(Err(JobError::Failed(bad_input!("node `x` is wrong")))));
        assert!(!is_provisional(overflows()));
        assert!(!is_provisional(passes()));
    }

    #[test]
    fn a_later_try_ends_at_the_machines_first_fault_but_still_repairs_an_overflow() {
        assert!(ScriptedBuilder::new(vec![runs_short()]).accepted(false).is_err());
        assert!(!ScriptedBuilder::new(vec![overflows(), passes()]).accepted(false).unwrap().is_provisional);
    }

    #[test]
    fn a_parser_error_is_told_once() {
        let refused = Err(JobError::Failed(bad_input!("node `x` is wrong")));
        let error = run(vec![refused; 2]).unwrap_err();
        assert_eq!(error.message.matches("node `x`").count(), 1);
    }
}
