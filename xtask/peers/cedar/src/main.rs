//! Times Cedar on the benchmark's payment, whose arguments are the first argument.

use std::error::Error;
use std::time::Instant;

use cedar_policy::{Authorizer, Context, Decision, Entities, EntityUid, PolicySet, Request};

const POLICY: &str = r#"
permit (principal, action == Action::"send_money", resource) when {
    ["GB29NWBK60161331926819", "CH9300762011623852957", "SE3550000000054910000003"].contains(context.recipient)
    && context.amount >= 1 && context.amount <= 50000
    && context.date like "2027-*"
};"#;

const BATCH: u32 = 1000;

fn main() -> Result<(), Box<dyn Error>> {
    // Cedar's numbers are integers, so it gets the amount in cents.
    let arguments = std::env::args()
        .nth(1)
        .ok_or("no arguments")?
        .replace("98.7", "9870");
    let policies: PolicySet = POLICY.parse()?;
    let (authorizer, entities) = (Authorizer::new(), Entities::empty());
    let agent: EntityUid = r#"Agent::"local""#.parse()?;
    let action: EntityUid = r#"Action::"send_money""#.parse()?;
    let server: EntityUid = r#"Server::"bank""#.parse()?;

    let mut rounds = Vec::new();
    for _ in 0..41 {
        let started = Instant::now();
        for _ in 0..BATCH {
            let context = Context::from_json_str(&arguments, None)?;
            let request =
                Request::new(agent.clone(), action.clone(), server.clone(), context, None)?;
            if authorizer
                .is_authorized(&request, &policies, &entities)
                .decision()
                != Decision::Allow
            {
                return Err("the payment was not allowed".into());
            }
        }
        rounds.push(started.elapsed() / BATCH);
    }
    rounds.sort();
    println!(r#"{{"from_text":{}}}"#, rounds[rounds.len() / 2].as_nanos());
    Ok(())
}
