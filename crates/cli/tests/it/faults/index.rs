//! The page on boundaries names its evidence.

use std::fs;
use std::path::Path;

#[test]
fn each_test_that_the_page_on_boundaries_names_is_there() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let page = fs::read_to_string(docs.join("boundaries.md")).unwrap();
    // A test is cited as [`its name`](its file).
    let links = page.split("[`").skip(1).map(|rest| {
        let (name, rest) = rest.split_once("`](").unwrap();
        (name, rest.split_once(')').unwrap().0)
    });
    let links: Vec<_> = links.collect();
    assert!(!links.is_empty());
    for (name, file) in links {
        let source = fs::read_to_string(docs.join(file)).expect(file);
        let forms = [
            format!("fn {name}("),
            format!("def {name}("),
            format!("test(\"{name}\""),
        ];
        let is_there = forms.iter().any(|form| source.contains(form));
        assert!(is_there, "{file} has no test `{name}`");
    }
}
