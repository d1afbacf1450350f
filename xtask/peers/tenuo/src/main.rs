//! Times Tenuo on the benchmark's payment, whose arguments are the first argument: its constraints
//! alone, and three links with a proof of possession.

use std::collections::HashMap;
use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use tenuo::{
    Authorizer, ConstraintSet, ConstraintValue, OneOf, Pattern, Range, SigningKey, Warrant,
    Wildcard,
};

const TOOL: &str = "send_money";
const PAYEES: [&str; 3] = [
    "GB29NWBK60161331926819",
    "CH9300762011623852957",
    "SE3550000000054910000003",
];

type Arguments = HashMap<String, ConstraintValue>;
type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn up_to(most: f64) -> Result<ConstraintSet> {
    Ok(ConstraintSet::from_iter([
        ("recipient".to_owned(), OneOf::new(PAYEES).into()),
        (
            "amount".to_owned(),
            Range::new(Some(0.01), Some(most))?.into(),
        ),
        ("date".to_owned(), Pattern::new("2027-*")?.into()),
        ("subject".to_owned(), Wildcard::new().into()),
    ]))
}

fn main() -> Result<()> {
    let [issuer, first, second, third] = std::array::from_fn(|_| SigningKey::generate());
    let root = Warrant::builder()
        .capability(TOOL, up_to(500.0)?)
        .ttl(Duration::from_secs(600))
        .holder(first.public_key())
        .build(&issuer)?;
    let child = root
        .attenuate()
        .capability(TOOL, up_to(400.0)?)
        .holder(second.public_key())
        .build(&first)?;
    let leaf = child
        .attenuate()
        .capability(TOOL, up_to(300.0)?)
        .holder(third.public_key())
        .build(&second)?;

    let text = std::env::args().nth(1).ok_or("no arguments")?;
    let arguments: Arguments = serde_json::from_str(&text)?;
    let chain = [root, child, leaf];
    let authorizer = Authorizer::new().with_trusted_root(issuer.public_key());

    let policy_alone = median(|| {
        time(5000, || {
            let arguments: Arguments = serde_json::from_str(black_box(&text))?;
            Ok(chain[0].check_constraints(TOOL, &arguments)?)
        })
    })?;
    let three_links = median(|| {
        // A proof from the current time window is Tenuo's best case.
        let proof = chain[2].sign(&third, TOOL, &arguments)?;
        time(200, || {
            authorizer.check_chain(&chain, TOOL, &arguments, Some(&proof), &[])?;
            Ok(())
        })
    })?;
    println!(r#"{{"policy_alone":{policy_alone},"three_links":{three_links}}}"#);
    Ok(())
}

/// In nanoseconds.
fn median(round: impl Fn() -> Result<Duration>) -> Result<u128> {
    let mut rounds = (0..41).map(|_| round()).collect::<Result<Vec<_>>>()?;
    rounds.sort();
    Ok(rounds[rounds.len() / 2].as_nanos())
}

fn time(batch: u32, work: impl Fn() -> Result<()>) -> Result<Duration> {
    let started = Instant::now();
    for _ in 0..batch {
        work()?;
    }
    Ok(started.elapsed() / batch)
}
