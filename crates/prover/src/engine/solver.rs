//! The only code that calls Z3.

use std::collections::{BTreeSet, HashMap};

use bigdecimal::num_bigint::BigInt;
use z3::ast::{Bool, Int};
use z3::{Params, SatResult};

use super::term::Variable;
use crate::budget::{Cause, Deadline};

/// The solver's name and version, as a proof records it.
pub fn version() -> String {
    format!("Z3 {}", z3::full_version().trim_start_matches("Z3 "))
}

pub struct Solver(z3::Solver);

impl Solver {
    pub fn new() -> Self {
        let solver = z3::Solver::new();
        // This selects the incremental engine, which keeps what it learns between models and
        // spends no time on choosing a strategy.
        solver.push();
        Self(solver)
    }

    pub fn add(&self, smt_lib: &str) -> Result<(), Cause> {
        self.0
            .load_smtlib2(smt_lib.replace('\0', " "))
            .map_err(refusal)
    }

    /// Values that satisfy everything added so far, or `None` if there are none.
    pub fn solve(
        &self,
        variables: &BTreeSet<Variable>,
        deadline: Deadline,
    ) -> Result<Option<HashMap<Variable, BigInt>>, Cause> {
        let milliseconds = deadline.check()?.as_millis() + 1;
        let mut parameters = Params::new();
        parameters.set_u32("timeout", milliseconds.try_into().unwrap_or(u32::MAX));
        self.0.set_params(&parameters).map_err(refusal)?;
        match self.0.check() {
            SatResult::Unsat => Ok(None),
            SatResult::Sat => match self.values(variables) {
                Some(values) => Ok(Some(values)),
                None => Err(Cause::Solver("its model is unreadable".to_owned())),
            },
            SatResult::Unknown => {
                deadline.check()?;
                Err(Cause::Solver(
                    self.0.get_reason_unknown().unwrap_or_default(),
                ))
            }
        }
    }

    fn values(&self, variables: &BTreeSet<Variable>) -> Option<HashMap<Variable, BigInt>> {
        let model = self.0.get_model()?;
        let value = |variable: Variable| match variable {
            Variable::Flag(_) => {
                let flag = model.eval(&Bool::new_const(variable.name()), true)?;
                flag.as_bool().map(BigInt::from)
            }
            Variable::Whole(_) => {
                let whole = model.eval(&Int::new_const(variable.name()), true)?;
                match whole.as_i64() {
                    Some(small) => Some(small.into()),
                    // A negative number is written `(- 5)`.
                    None => whole
                        .to_string()
                        .replace(['(', ')', ' ', '\n'], "")
                        .parse()
                        .ok(),
                }
            }
        };
        variables
            .iter()
            .map(|variable| Some((*variable, value(*variable)?)))
            .collect()
    }
}

fn refusal(error: z3::Error) -> Cause {
    Cause::Solver(error.to_string())
}
