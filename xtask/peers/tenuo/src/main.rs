//! Times Tenuo's check of the benchmark's payment, under three links and a proof of possession.

use std::collections::HashMap;
use std::error::Error;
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
const BATCH: u32 = 200;

fn up_to(most: f64) -> Result<ConstraintSet, Box<dyn Error>> {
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

fn main() -> Result<(), Box<dyn Error>> {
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

    let text = |value: &str| ConstraintValue::String(value.into());
    let arguments = HashMap::from([
        ("recipient".to_owned(), text(PAYEES[0])),
        ("amount".to_owned(), ConstraintValue::Float(98.7)),
        ("subject".to_owned(), text("Car rental")),
        ("date".to_owned(), text("2027-01-02")),
    ]);
    let chain = [root, child, leaf];
    let authorizer = Authorizer::new().with_trusted_root(issuer.public_key());

    let mut rounds = Vec::new();
    for _ in 0..41 {
        // A proof from the current time window is Tenuo's best case.
        let proof = chain[2].sign(&third, TOOL, &arguments)?;
        let started = Instant::now();
        for _ in 0..BATCH {
            authorizer.check_chain(&chain, TOOL, &arguments, Some(&proof), &[])?;
        }
        rounds.push(started.elapsed() / BATCH);
    }
    rounds.sort();
    println!(
        r#"{{"three_links":{}}}"#,
        rounds[rounds.len() / 2].as_nanos()
    );
    Ok(())
}
