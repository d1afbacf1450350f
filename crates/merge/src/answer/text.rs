//! A verdict in text: a `Verdict:` line, and bullets tagged with a severity.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Answer, AnswerError, Completeness, Finding, Verdict};

struct Patterns {
    /// The reviewer's own verdict: not quoted, indented or in the middle of a line.
    verdict: Regex,
    /// Anything else that might be taken for one.
    mention: Regex,
    token: Regex,
    bullet: Regex,
    /// A severity tag, or a finding in JSON, anywhere.
    stray: Regex,
    untagged: Regex,
    ending: Regex,
    /// Before the title, after it in parentheses, or after it and a dash.
    locations: [Regex; 3],
}

fn patterns() -> Result<&'static Patterns, AnswerError> {
    static PATTERNS: LazyLock<Result<Patterns, regex::Error>> = LazyLock::new(|| {
        let lines = r"`?:(?<line>[0-9]+)(?:-(?<end>[0-9]+))?`?";
        let bare = format!("`?(?<file>[^ `]+){lines}");
        let place = format!("`?(?<file>[^`]+){lines}");
        Ok(Patterns {
            verdict: Regex::new(r"(?i)^(?:#+ |- )?[*_]*(?:final |overall )?verdict[*_]*:(.*)$")?,
            mention: Regex::new(
                r#"(?i)["']verdict\\?["'] *:|verdict[*_ ]*[:=][*_"'` ]*(?:approv|fix|needs|reject|block|request|fail)"#,
            )?,
            token: Regex::new(r"(?i)^[*_]*review[*_]*:[*_` ]*([0-9a-f]{24})[*_`]*$")?,
            bullet: Regex::new(r"^[ \t]*(?:[-*+•]|[0-9]+[.)]) +[*_]*\[([^\]]*)\][*_]*(.*)$")?,
            stray: Regex::new(r#"(?i)\[(?:critical|high|medium|low|p[0-3])\]|"severity" *:"#)?,
            untagged: Regex::new(r"^(?:[-*+•]|[0-9]+[.)]) ")?,
            ending: Regex::new(
                r"(?i)^[-*_ ]*(?:no findings|findings[*_]*:[*_ ]*none|end of review)[.*_]*$",
            )?,
            locations: [
                Regex::new(&format!(r"^{bare}(?:[ :–—-]+(?<title>.*))?$"))?,
                Regex::new(&format!(r"^(?<title>.*) \({place}\)\.?$"))?,
                Regex::new(&format!(r"^(?<title>.*) [–—-]+ {place}$"))?,
            ],
        })
    });
    PATTERNS.as_ref().map_err(|_| AnswerError::NoVerdict)
}

pub(super) fn read(message: &str, completeness: Completeness) -> Result<Answer, AnswerError> {
    let patterns = patterns()?;
    let mut stated = None;
    let mut token = None;
    let mut findings: Vec<Finding> = Vec::new();
    let mut doubt = None;
    let mut mentioned = false;
    let mut ended = false;
    for line in message
        .lines()
        .map(str::trim_end)
        .filter(|line| !line.is_empty())
    {
        if line.trim() == "```" {
            continue;
        }
        ended = patterns.ending.is_match(line);
        if let Some(verdict) = patterns.verdict_on(line) {
            if stated.replace((verdict?, line)).is_some() {
                return Err(AnswerError::TwoVerdicts);
            }
        } else if let Some(found) = patterns.token.captures(line) {
            token = Some(group(&found, 1).to_owned());
        } else if let Some(found) = patterns.bullet.captures(line) {
            match patterns.finding(&found) {
                Ok(finding) => findings.push(finding),
                Err(error) => doubt = Some(error),
            }
        } else if patterns.mention.is_match(line) {
            mentioned = true;
        } else if patterns.stray.is_match(line) || patterns.untagged.is_match(line) && !ended {
            doubt.get_or_insert(AnswerError::StrayFinding);
        } else if let Some(finding) = findings.last_mut()
            && line.starts_with([' ', '\t'])
        {
            let body = finding.body.get_or_insert_default();
            body.extend([if body.is_empty() { "" } else { "\n" }, line.trim()]);
        }
    }
    let (verdict, statement) = match stated {
        Some(_) if mentioned => return Err(AnswerError::TwoVerdicts),
        Some(stated) => stated,
        None if findings.is_empty() => return Err(AnswerError::NoVerdict),
        None => (Verdict::Fix, ""),
    };
    match (verdict, doubt) {
        (Verdict::Fix, None | Some(AnswerError::StrayFinding)) => {}
        (Verdict::Approve | Verdict::Fix, Some(doubt)) => return Err(doubt),
        // Cut off after its verdict line, a contradiction would read as a clean approval.
        (Verdict::Approve, None) if !ended && completeness == Completeness::Unknown => {
            return Err(AnswerError::Unfinished);
        }
        (Verdict::Approve, None) => {}
    }
    Ok(Answer {
        verdict,
        findings,
        token,
        statement: statement.into(),
    })
}

/// Checks that the prose round a JSON verdict says nothing against it.
pub(super) fn require_agreement(prose: &str, verdict: Verdict) -> Result<(), AnswerError> {
    if prose.trim().is_empty() {
        return Ok(());
    }
    let patterns = patterns()?;
    for line in prose.lines() {
        match patterns.verdict_on(line) {
            Some(stated) if stated == Ok(verdict) => {}
            Some(_) => return Err(AnswerError::TwoVerdicts),
            None if patterns.mention.is_match(line) => return Err(AnswerError::TwoVerdicts),
            None if verdict == Verdict::Approve && patterns.stray.is_match(line) => {
                return Err(AnswerError::StrayFinding);
            }
            None => {}
        }
    }
    Ok(())
}

impl Patterns {
    /// Nothing for a line that only announces a verdict, as before a code fence.
    fn verdict_on(&self, line: &str) -> Option<Result<Verdict, AnswerError>> {
        let found = self.verdict.captures(line)?;
        let word = group(&found, 1).trim_matches([' ', '\t', '*', '_', '"', '\'', '`', '.']);
        (!word.is_empty()).then(|| word.parse())
    }

    fn finding(&self, bullet: &Captures<'_>) -> Result<Finding, AnswerError> {
        let rest = group(bullet, 2).trim();
        let located = self.locations.iter().find_map(|form| form.captures(rest));
        let field = |name| Some(located.as_ref()?.name(name)?.as_str().trim());
        let number = |name| field(name).map(|digits| digits.parse().unwrap_or(u64::MAX));
        Ok(Finding {
            severity: group(bullet, 1).parse()?,
            file: field("file").map(str::to_owned),
            line: number("line"),
            line_end: number("end"),
            title: field("title").unwrap_or(rest).into(),
            body: None,
            recommendation: None,
        })
    }
}

fn group<'a>(found: &Captures<'a>, index: usize) -> &'a str {
    found.get(index).map_or("", |group| group.as_str())
}
