//! The questions that the prover answers.

mod claim;
mod diff;
mod history;
mod implying;
mod letter_case;
mod lint;
mod memory;
mod outside;
mod totals;

use std::collections::HashMap;
use std::time::Duration;

use portcullis_actions::Recorded;
use portcullis_gate_core::paths::{Folders, NoLinks};
use portcullis_gate_core::{
    Action, Call, Effect, LoadError, PathFacts, Policy, PolicySource, Requirements, World,
};
use portcullis_judge::proof::{FORMAT_VERSION, Finding, Grant, Question, Report, Request, Status};
use portcullis_judge::{Assessment, Brief};
use portcullis_schema::{Catalogue, CatalogueError};

use crate::budget::{Cause, Deadline};
use crate::engine::{Answer, Engine, Sample, shrink, solver};
use crate::model::actions::Reading;
use crate::model::cases::{self, Case};
use crate::model::{actions, decision, tool};
use crate::shape::{Kind, Shape};
use crate::text::Texts;

/// Schemas and conditions are walked by recursion, to depths that their own limits bound.
const STACK_BYTES: usize = 256 << 20;

/// A request that cannot be answered at all.
#[derive(Debug, thiserror::Error)]
pub enum BadRequest {
    /// `portcullis` and `portcullis-prove` come from different releases.
    #[error("this prover reads requests of format {FORMAT_VERSION}; install both programs again")]
    Version,
    /// A policy does not load.
    #[error(transparent)]
    Policy(#[from] LoadError),
    /// The tool list does not load.
    #[error(transparent)]
    Tools(#[from] CatalogueError),
    /// The tool asked about is not in the list.
    #[error("the tool list has no such tool")]
    NoSuchTool,
    /// The prover's thread could not start, or ended early.
    #[error("the prover could not run")]
    Failed,
}

/// Answers one request.
pub fn answer(request: &Request) -> Result<Report, BadRequest> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let thread = thread.spawn_scoped(scope, || answer_here(request));
        let thread = thread.or(Err(BadRequest::Failed))?;
        thread.join().or(Err(BadRequest::Failed))?
    })
}

fn answer_here(request: &Request) -> Result<Report, BadRequest> {
    if request.version != FORMAT_VERSION {
        return Err(BadRequest::Version);
    }
    let catalogue = request.tools.as_deref().map(Catalogue::parse).transpose()?;
    let timeout = Duration::from_millis(request.timeout_ms);
    let mut prover = Prover {
        request,
        catalogue: catalogue.as_ref(),
        engine: Engine {
            shapes: Default::default(),
            texts: Texts::new(request.setting.folders.clone()),
        },
        deadline: Deadline::after(timeout),
        admitted: HashMap::new(),
        impossible: HashMap::new(),
        queries: Vec::new(),
        report: Report {
            solver: solver::version(),
            ..Report::default()
        },
    };
    match &request.question {
        Question::Claims(source) => prover.claims(&load(source)?.0),
        Question::Tool(source, name) => {
            if catalogue.as_ref().is_none_or(|it| it.get(name).is_none()) {
                return Err(BadRequest::NoSuchTool);
            }
            prover.whole_tool(&load(source)?.0, name);
        }
        Question::Diff(old, new) => prover.diff(&Side::load(old)?, &Side::load(new)?),
        Question::Lint(source) => prover.lint(&load(source)?.0),
    }
    Ok(prover.report)
}

/// A policy with its `[require]` taken out, since the calls in question have met it.
fn load(source: &PolicySource) -> Result<(Policy, Requirements), LoadError> {
    let mut policy = Policy::from_source(source)?;
    let require = std::mem::take(&mut policy.require);
    Ok((policy, require))
}

/// A gate's policy, or the links of a capability. The strictest of them decides.
struct Side {
    policies: Vec<Policy>,
    are_links: bool,
    require: Requirements,
}

impl Side {
    fn load(grant: &Grant) -> Result<Self, LoadError> {
        let (policies, require) = match grant {
            Grant::Policy(source) => {
                load(source).map(|(policy, require)| (vec![policy], require))?
            }
            Grant::Chain(links) => {
                let policies = links.iter().map(|link| Policy::parse_link(&link.text));
                (policies.collect::<Result<_, _>>()?, Requirements::default())
            }
        };
        let are_links = matches!(grant, Grant::Chain(_));
        Ok(Self {
            policies,
            are_links,
            require,
        })
    }

    fn gate_policy(&self) -> Option<&Policy> {
        self.policies.first().filter(|_| !self.are_links)
    }
}

struct Prover<'a> {
    request: &'a Request,
    catalogue: Option<&'a Catalogue>,
    engine: Engine,
    deadline: Deadline,
    /// Each tool's arguments, by its name.
    admitted: HashMap<String, Shape>,
    /// Shapes that nothing has, with the query that showed it.
    impossible: HashMap<Shape, String>,
    /// The queries behind the finding in hand.
    queries: Vec<String>,
    report: Report,
}

/// The outcome of looking through several cases.
enum Search<T> {
    Impossible,
    Found(T),
    Open(String, Cause),
}

impl<'a> Prover<'a> {
    fn cases(&mut self, policies: &[&Policy]) -> Result<Vec<Case>, Cause> {
        let (setting, texts) = (&self.request.setting, &mut self.engine.texts);
        cases::all(policies, self.catalogue, setting, texts, self.deadline)
    }

    /// Gives the next finding its own time and queries.
    fn begin(&mut self) {
        self.deadline = Deadline::after(Duration::from_millis(self.request.timeout_ms));
        self.queries.clear();
    }

    fn conclude(&mut self, mut finding: Finding, policies: &[&Policy]) {
        if finding.status == Status::Proven {
            finding.outside.extend(outside::of(policies, self.request));
            let queries = std::mem::take(&mut self.queries);
            self.report.queries.insert(finding.id.clone(), queries);
        }
        self.report.findings.push(finding);
    }

    /// The arguments that a case's subject can have.
    fn admitted(&mut self, case: &Case) -> Shape {
        if let Some(action) = &case.action {
            return actions::possible(&mut self.engine.shapes, action.kind);
        }
        let Some(tool) = case.definition.tool() else {
            return self.engine.shapes.is(Kind::Object);
        };
        let known = self.admitted.entry(tool.name().to_owned());
        *known.or_insert_with(|| tool::admitted(&mut self.engine, tool))
    }

    /// Every argument with which the subject could get a milder decision than `effect`.
    fn passes(&mut self, policy: &Policy, case: &Case, effect: Effect) -> Shape {
        self.passes_as(Reading::AsArgument, policy, case, effect)
    }

    fn passes_as(
        &mut self,
        reading: Reading,
        policy: &Policy,
        case: &Case,
        effect: Effect,
    ) -> Shape {
        let stopped = [
            decision::at_least(&mut self.engine, policy, case.subject(), effect),
            self.stopped_by_action(policy, case, effect, reading),
        ];
        !self.engine.shapes.any(stopped)
    }

    /// The arguments with which the call implies an action that gets at least `effect`.
    fn stopped_by_action(
        &mut self,
        policy: &Policy,
        case: &Case,
        effect: Effect,
        reading: Reading,
    ) -> Shape {
        actions::implies(
            &mut self.engine,
            policy,
            case,
            reading,
            &mut |engine, action| decision::at_least(engine, policy, action, effect),
        )
    }

    /// Looks for a subject of this case whose arguments are admitted and have all these shapes.
    fn find(
        &mut self,
        case: &Case,
        shapes: &[Shape],
        confirm: impl Fn(&Case) -> bool,
    ) -> Result<Option<Case>, Cause> {
        let mut goal = self.engine.shapes.all(shapes.iter().copied());
        if goal != Shape::FALSE {
            let admitted = self.admitted(case);
            goal = self.engine.shapes.all([goal, admitted]);
        }
        let mut confirm = |sample: &Sample| {
            let is_valid = case
                .definition
                .tool()
                .is_none_or(|it| it.check(&sample.value).is_ok());
            is_valid && confirm(&case.with(sample))
        };
        let answer = match self.impossible.get(&goal) {
            Some(query) => Answer::Impossible(query.clone()),
            None => self.engine.find(goal, self.deadline, &mut confirm)?,
        };
        let query = match answer {
            // Nothing checks that an action is still whole once a field is dropped.
            Answer::Found(sample) if case.action.is_some() => {
                return Ok(Some(case.with(&sample)));
            }
            Answer::Found(sample) => {
                return Ok(Some(case.with(&shrink(sample, &mut confirm))));
            }
            Answer::Impossible(query) => query,
        };
        if !self.queries.contains(&query) {
            self.queries.push(query.clone());
        }
        self.impossible.insert(goal, query);
        Ok(None)
    }

    /// As [`Self::find`], for shapes that depend on what the call implies. Reading its arguments
    /// as declared finds calls sooner, but only the other reading can show that there is none.
    fn find_by_actions(
        &mut self,
        case: &Case,
        shapes: impl Fn(&mut Self, Reading) -> Vec<Shape>,
        confirm: impl Fn(&Case) -> bool,
    ) -> Result<Option<Case>, Cause> {
        let (likely, sound) = (
            shapes(self, Reading::AsDeclared),
            shapes(self, Reading::AsArgument),
        );
        if likely != sound
            && let Ok(Some(found)) = self.find(case, &likely, &confirm)
        {
            return Ok(Some(found));
        }
        self.find(case, &sound, confirm)
    }

    /// The first thing that `look` finds in any case. An open case does not end the search.
    fn search<'c, T>(
        &mut self,
        cases: impl IntoIterator<Item = &'c Case>,
        mut look: impl FnMut(&mut Self, &'c Case) -> Result<Option<T>, Cause>,
    ) -> Search<T> {
        let mut open = None;
        for case in cases {
            match look(self, case) {
                Ok(Some(found)) => return Search::Found(found),
                Ok(None) => {}
                Err(cause) => open = open.or(Some(Search::Open(case.name().to_owned(), cause))),
            }
        }
        open.unwrap_or(Search::Impossible)
    }

    fn replay<'p>(&self, policy: &'p Policy) -> Replay<'p> {
        let mut folders = self.request.setting.folders.clone();
        folders.base = policy
            .relative_to
            .as_ref()
            .and_then(|it| it.absolute(&folders));
        Replay { policy, folders }
    }
}

/// The gate's real decision, on a disk without links.
struct Replay<'p> {
    policy: &'p Policy,
    folders: Folders,
}

impl Replay<'_> {
    fn paths(&self) -> PathFacts<'_> {
        PathFacts {
            links: &NoLinks,
            folders: &self.folders,
        }
    }

    fn world<'a>(&'a self, case: &'a Case) -> World<'a> {
        World {
            paths: self.paths(),
            memory: Some(&case.memory),
        }
    }

    fn assess(&self, case: &Case) -> Assessment {
        let brief = Brief {
            definition: &case.definition,
            paths: self.paths(),
            memory: &case.memory,
            ..Brief::new(&case.call, self.policy)
        };
        brief.assess_with(&self.actions(&case.call))
    }

    /// The actions that a call implies on an empty disk.
    fn actions(&self, call: &Call) -> Vec<Action> {
        let (declarations, disk) = (&self.policy.declarations, &Recorded::default());
        portcullis_actions::implied(call, declarations, &self.folders, disk)
    }

    /// The decision while no total has been used. For an action it is that of the rules alone.
    fn effect(&self, case: &Case) -> Effect {
        match case.action {
            Some(_) => self.policy.decide(case.subject(), self.world(case)).effect,
            None => self.assess(case).settle_afresh().effect,
        }
    }
}

fn unknown(id: &str, name: &str, cause: &Cause) -> Finding {
    Finding::new(id, Status::Unknown, format!("for `{name}`, {cause}"))
}

fn refuted(id: &str, case: &Case, summary: String) -> Finding {
    Finding {
        counterexample: Some(case.example()),
        ..Finding::new(id, Status::Refuted, summary)
    }
}

fn participle(effect: Effect) -> &'static str {
    match effect {
        Effect::Allow => "allowed",
        Effect::Hold => "held",
        Effect::Deny => "denied",
    }
}
