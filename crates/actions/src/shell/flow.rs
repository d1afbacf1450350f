//! Lists, pipelines, conditions and loops.

use brush_parser::ast::{
    AndOr, AndOrList, BinaryPredicate, Command, CompoundCommand, CompoundList, ExtendedTestExpr,
    ForClauseCommand, IfClauseCommand, Pipeline, SeparatorOperator, UnaryPredicate,
    WhileOrUntilClauseCommand,
};

use super::mask::Quoting;
use super::state::{Flow, States};
use super::{Certainty, Shell, State, Word, parse};
use crate::program::Output;

/// How often a loop is followed before only what its rounds have in common is kept.
const EXACT_ROUNDS: usize = 2;
const MAX_ROUNDS: usize = 8;

impl Shell<'_, '_> {
    pub(super) fn script(&mut self, text: &str, state: State) -> Flow {
        let Some(program) = parse::program(self.effects, text) else {
            self.doubt("the shell line cannot be parsed, or is too large or deeply nested");
            return Flow::either(state);
        };
        self.lists(&program.complete_commands, state.into())
    }

    /// What a substitution prints.
    pub(super) fn capture(&mut self, lists: &[CompoundList], state: &State) -> Output {
        self.nested(|shell| {
            if let [CompoundList(items)] = lists
                && let [only] = items.as_slice()
                && only.0.additional.is_empty()
            {
                return shell.pipeline(&only.0.first, state.clone()).1;
            }
            shell.lists(lists, state.clone().into());
            Output::Unknown
        })
    }

    pub(super) fn list(&mut self, list: &CompoundList, states: States) -> Flow {
        self.lists(std::slice::from_ref(list), states)
    }

    fn lists(&mut self, lists: &[CompoundList], states: States) -> Flow {
        let mut flow = Flow::either(states.clone());
        for item in lists.iter().flat_map(|list| &list.0) {
            let before = flow.states();
            if !self.effects.spend(1) {
                return Flow::default();
            }
            let after = self.branch(before.clone(), &states, |it, from| it.chain(&item.0, from));
            flow = match item.1 {
                SeparatorOperator::Sequence => after,
                SeparatorOperator::Async => Flow::either(before),
            };
        }
        flow
    }

    /// Follows a branch. One that seems unreachable is still judged, but leads nowhere.
    fn branch(
        &mut self,
        states: States,
        otherwise: &States,
        follow: impl FnOnce(&mut Self, States) -> Flow,
    ) -> Flow {
        if states.is_empty() {
            follow(self, otherwise.clone());
            return Flow::default();
        }
        follow(self, states)
    }

    fn chain(&mut self, chain: &AndOrList, states: States) -> Flow {
        let mut flow = self.pipelines(&chain.first, states.clone());
        for link in &chain.additional {
            let (taken, next) = match link {
                AndOr::And(next) => (std::mem::take(&mut flow.succeeded), next),
                AndOr::Or(next) => (std::mem::take(&mut flow.failed), next),
            };
            flow = flow.or(self.branch(taken, &states, |it, from| it.pipelines(next, from)));
        }
        flow
    }

    fn pipelines(&mut self, pipeline: &Pipeline, states: States) -> Flow {
        let flows = states.into_iter().map(|it| self.pipeline(pipeline, it).0);
        flows.fold(Flow::default(), Flow::or)
    }

    fn pipeline(&mut self, pipeline: &Pipeline, state: State) -> (Flow, Output) {
        let (mut flow, mut output) = (Flow::either(state.clone()), Output::Unknown);
        for command in &pipeline.seq {
            if !self.effects.spend(state.weight()) {
                break;
            }
            (flow, output) = self.command(command, state.clone(), output);
        }
        if pipeline.seq.len() > 1 {
            // Bash runs the last command in a subshell, and zsh does not.
            flow = Flow::either(flow.states().or(state.into()));
        }
        (if pipeline.bang { flow.negated() } else { flow }, output)
    }

    fn command(&mut self, command: &Command, mut state: State, input: Output) -> (Flow, Output) {
        let flow = match command {
            Command::Simple(simple) => return self.simple(simple, state, input),
            Command::Compound(compound, redirects) => {
                let input = self.redirect_all(redirects.as_ref(), input, &mut state);
                let flow = self.nested(|shell| shell.compound(compound, state.clone(), &input));
                if redirects.is_some() {
                    flow.or_skipped(state)
                } else {
                    flow
                }
            }
            Command::Function(function) => {
                self.doubt("the line defines a function");
                self.nested(|shell| shell.compound(&function.body.0, state.clone(), &input));
                Flow::either(state)
            }
        };
        (flow, Output::Unknown)
    }

    fn compound(&mut self, compound: &CompoundCommand, mut state: State, input: &Output) -> Flow {
        match compound {
            CompoundCommand::BraceGroup(group) => return self.list(&group.list, state.into()),
            CompoundCommand::IfClause(clause) => return self.conditional(clause, state.into()),
            CompoundCommand::ForClause(clause) => return self.for_loop(clause, state),
            CompoundCommand::WhileClause(clause) => return self.while_loop(clause, state, input),
            CompoundCommand::UntilClause(clause) => {
                return self.while_loop(clause, state, &Output::Unknown);
            }
            CompoundCommand::Subshell(subshell) => {
                self.list(&subshell.list, state.clone().into());
            }
            CompoundCommand::Arithmetic(command) => {
                self.arithmetic(&command.expr.value, &mut state);
            }
            CompoundCommand::ArithmeticForClause(clause) => {
                let parts = [&clause.initializer, &clause.condition, &clause.updater];
                return self.repeat(state.into(), |shell, states| {
                    let states = states.changed(|state| {
                        for part in parts.into_iter().flatten() {
                            shell.arithmetic(&part.value, state);
                        }
                    });
                    let after = shell.list(&clause.body.list, states.clone()).states();
                    // The update sees what the body left, which the first part would hide.
                    after.or(states).changed(|state| {
                        for part in parts.into_iter().skip(1).flatten() {
                            shell.arithmetic(&part.value, state);
                        }
                    })
                });
            }
            CompoundCommand::CaseClause(clause) => {
                let patterns = clause.cases.iter().flat_map(|case| &case.patterns);
                for word in patterns.chain([&clause.value]) {
                    self.value(&word.value, Quoting::None, &mut state);
                }
                let bodies = clause.cases.iter().flat_map(|case| &case.cmd);
                return Flow::either(bodies.fold(States::from(state), |states, body| {
                    self.list(body, states.clone()).states().or(states)
                }));
            }
            CompoundCommand::ExtendedTest(test) => self.test(&test.expr, &mut state),
            CompoundCommand::Coprocess(_) => self.doubt("the line starts a coprocess"),
        }
        Flow::either(state)
    }

    fn conditional(&mut self, clause: &IfClauseCommand, states: States) -> Flow {
        let others = clause.elses.iter().flatten();
        let others = others.map(|other| (other.condition.as_ref(), &other.body));
        let (mut flow, mut untaken) = (Flow::default(), states.clone());
        for (condition, body) in [(Some(&clause.condition), &clause.then)]
            .into_iter()
            .chain(others)
        {
            let mut taken = std::mem::take(&mut untaken);
            if let Some(condition) = condition {
                let tested = self.branch(taken, &states, |it, from| it.list(condition, from));
                (taken, untaken) = (tested.succeeded, tested.failed);
            }
            flow = flow.or(self.branch(taken, &states, |it, from| it.list(body, from)));
        }
        flow.or(Flow::either(untaken))
    }

    fn for_loop(&mut self, clause: &ForClauseCommand, mut state: State) -> Flow {
        let values = match &clause.values {
            Some(written) => {
                let values = written.iter().map(|it| self.expand(&it.value, &mut state));
                values.flatten().collect()
            }
            None => vec![Word::unknown()],
        };
        self.for_each(&clause.variable_name, values, &clause.body.list, state)
    }

    fn while_loop(
        &mut self,
        clause: &WhileOrUntilClauseCommand,
        state: State,
        input: &Output,
    ) -> Flow {
        let WhileOrUntilClauseCommand(condition, body, _) = clause;
        if let Some((name, lines)) =
            super::builtins::reads_lines(condition).zip(self.lines_of(input))
        {
            self.list(condition, state.clone().into());
            return self.for_each(name, lines, &body.list, state);
        }
        self.repeat(state.into(), |shell, states| {
            let tested = shell.list(condition, states).states();
            shell.list(&body.list, tested.clone()).states().or(tested)
        })
    }

    fn for_each(
        &mut self,
        name: &str,
        values: Vec<Word>,
        body: &CompoundList,
        state: State,
    ) -> Flow {
        let forget = |state: &mut State| {
            state.variables.insert(name.into(), Word::unknown());
        };
        let mut states = States::from(state).changed(forget);
        for mut value in values {
            let is_once = value.certainty == Certainty::Exact;
            if value.certainty == Certainty::Listed {
                value.certainty = Certainty::Exact;
            }
            let round = |shell: &mut Self, states: States| {
                let states = states.changed(|state| shell.assign(name, value.clone(), state));
                shell.list(body, states).states().changed(forget)
            };
            if is_once {
                let (ended, jumped) = self.round(states.clone(), round);
                // The states before the round stay, since the loop may have been left by then.
                states = states.or(ended).or(jumped.changed(forget));
            } else {
                states = self.repeat(states, round).states().changed(forget);
            }
        }
        Flow::either(states)
    }

    /// The states after any number of rounds.
    fn repeat(&mut self, mut states: States, round: impl Fn(&mut Self, States) -> States) -> Flow {
        for count in 0..MAX_ROUNDS {
            let (ended, jumped) = self.round(states.clone(), &round);
            let mut more = states.clone().or(ended).or(jumped);
            if count >= EXACT_ROUNDS {
                more = more.common();
            }
            if more == states {
                return Flow::either(states);
            }
            states = more;
        }
        self.doubt("a loop keeps changing what is known");
        Flow::either(states)
    }

    /// The states at the end of one round, and at each `break` or `continue` in it.
    fn round(
        &mut self,
        states: States,
        round: impl Fn(&mut Self, States) -> States,
    ) -> (States, States) {
        let outer = std::mem::take(&mut self.jumps);
        let ended = round(self, states);
        let jumped = std::mem::take(&mut self.jumps);
        // `break 2` leaves an outer loop as well.
        self.jumps = outer.or(jumped.clone());
        (ended, jumped)
    }

    fn test(&mut self, test: &ExtendedTestExpr, state: &mut State) {
        use BinaryPredicate as Binary;
        match test {
            ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                self.test(left, state);
                self.test(right, state);
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => {
                self.test(inner, state);
            }
            ExtendedTestExpr::UnaryTest(UnaryPredicate::ShellVariableIsSetAndAssigned, _) => {
                self.doubt("`-v` evaluates its operand");
            }
            ExtendedTestExpr::UnaryTest(_, word) => {
                self.value(&word.value, Quoting::None, state);
            }
            ExtendedTestExpr::BinaryTest(predicate, left, right) => {
                let is_arithmetic = matches!(
                    predicate,
                    Binary::ArithmeticEqualTo
                        | Binary::ArithmeticNotEqualTo
                        | Binary::ArithmeticLessThan
                        | Binary::ArithmeticLessThanOrEqualTo
                        | Binary::ArithmeticGreaterThan
                        | Binary::ArithmeticGreaterThanOrEqualTo
                );
                for word in [left, right] {
                    let value = self.value(&word.value, Quoting::None, state);
                    if is_arithmetic && !value.is_number() {
                        self.doubt("arithmetic uses something that is not known to be a number");
                    }
                }
            }
        }
    }
}
