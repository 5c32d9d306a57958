//! Putting the benchmark's figures into the manual's page, whose prose stays as it is.
//!
//! What stands between `<!-- figures: ROW... -->` and `<!-- end -->` is replaced by a table of those rows, and for
//! the name `hardware` by what they ran on.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

const START: &str = "<!-- figures: ";
const END: &str = "<!-- end -->";
/// The row that runs on every driver. Its table has a line for each of them.
pub(super) const DRIVERS: &str = "drivers";
/// The row that runs on some hardware drivers, which are its table's columns.
pub(super) const SPIRV_SIZE: &str = "spirv-size";

/// The benchmark's results on one driver.
#[derive(Deserialize)]
pub(super) struct Run {
    hardware: String,
    driver: String,
    lines: Vec<Line>,
}

#[derive(Deserialize)]
struct Line {
    row: String,
    work: String,
    crossrhi: String,
    beside: String,
    ratio: String,
    target: String,
    result: String,
}

impl Run {
    /// Such as `Mesa 22.3.6`.
    fn version(&self) -> String {
        let words = self.driver.split(' ').skip_while(|word| *word != "Mesa").take(2).collect::<Vec<_>>();
        if words.is_empty() { self.driver.clone() } else { words.join(" ") }
    }
}

impl Line {
    fn was_run(&self) -> bool {
        !self.crossrhi.is_empty()
    }

    fn cell(&self) -> String {
        let ratio = self.ratio.replace(" as fast", "");
        let figures =
            if ratio.is_empty() { self.crossrhi.clone() } else { format!("{}, {ratio}", self.crossrhi) };
        if self.result.contains("missed") { format!("**{figures}, missed**") } else { figures }
    }
}

/// There is at least one run. Every row must have a place on the page, so that none that we lose is left out.
/// The `others` have only the rows [`DRIVERS`] and [`SPIRV_SIZE`].
pub(super) fn fill(page: &str, runs: &[Run], others: &[Run]) -> Result<String> {
    let (mut filled, mut rest, mut placed) = (String::new(), page, Vec::new());
    while let Some((before, after)) = rest.split_once(START) {
        let (names, after) = after.split_once(" -->").context("a marker is not closed")?;
        rest = after.split_once(END).with_context(|| format!("the figures of {names} have no end"))?.1;
        let rows: Vec<&str> = names.split(' ').collect();
        let figures = match rows[..] {
            ["hardware"] => hardware(runs),
            [DRIVERS] => by_driver(runs, others),
            [SPIRV_SIZE] => {
                let counted = others.iter().filter(|run| run.lines.iter().any(|line| line.row == SPIRV_SIZE));
                table(&rows, &Vec::from_iter(counted), |run| run.driver.clone())?
            }
            _ => table(&rows, &Vec::from_iter(runs), Run::version)?,
        };
        write!(filled, "{before}{START}{names} -->\n{figures}{END}")?;
        placed.extend(rows);
    }
    for Line { row, .. } in runs.iter().flat_map(|run| &run.lines) {
        ensure!(placed.contains(&row.as_str()), "the row {row} has no place on the page");
    }
    Ok(filled + rest)
}

fn hardware(runs: &[Run]) -> String {
    let drivers = runs.iter().map(|run| format!("- Driver: {}\n", run.driver));
    format!("- Hardware: {}\n{}", runs[0].hardware, drivers.collect::<String>())
}

fn by_driver(runs: &[Run], others: &[Run]) -> String {
    let cells = |run: &Run, cell: fn(&Line) -> String| -> String {
        run.lines.iter().filter(|line| line.row == DRIVERS).map(|line| format!(" {} |", cell(line))).collect()
    };
    let titles = cells(&runs[0], |line| format!("{}, {}", line.work, line.target));
    let mut table = format!("| Driver |{titles}\n| --- |{}\n", cells(&runs[0], |_| "---:".into()));
    table.extend(
        runs.iter().chain(others).map(|run| format!("| {} |{}\n", run.driver, cells(run, Line::cell))),
    );
    table
}

fn table(rows: &[&str], runs: &[&Run], title: fn(&Run) -> String) -> Result<String> {
    let titles: Vec<String> = runs.iter().copied().map(title).collect();
    let mut table = format!("| Work | Beside | Target | {} |\n", titles.join(" | "));
    writeln!(table, "| --- | --- | --- |{}", " ---: |".repeat(runs.len()))?;
    for row in rows {
        let lines: Vec<&Line> = runs
            .iter()
            .map(|run| Vec::from_iter(run.lines.iter().filter(|line| line.row == *row)))
            .max_by_key(Vec::len)
            .unwrap_or_default();
        ensure!(!lines.is_empty(), "the benchmark has no row {row}");
        for line in lines.into_iter().filter(|line| line.was_run()) {
            let same = |other: &&Line| (&other.work, &other.beside) == (&line.work, &line.beside);
            let cell = |run: &Run| run.lines.iter().find(same).map_or("not run".into(), Line::cell);
            let cells: Vec<String> = runs.iter().copied().map(cell).collect();
            writeln!(table, "| {} | {} | {} | {} |", line.work, line.beside, line.target, cells.join(" | "))?;
        }
    }
    Ok(table)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(version: &str, ratio: &str, result: &str) -> Run {
        let line = serde_json::json!({
            "row": "up", "work": "Upload", "crossrhi": "1 ms", "beside": "wgpu", "ratio": ratio,
            "target": "at least 2x", "result": result,
        });
        let driver = format!("llvmpipe Mesa {version} (LLVM)");
        serde_json::from_value(serde_json::json!({"hardware": "a box", "driver": driver, "lines": [line]}))
            .unwrap()
    }

    #[test]
    fn figures_are_replaced_misses_are_marked_and_the_prose_stays() {
        let runs = [run("1.0", "3.00x as fast", "met"), run("2.0", "1.50x as fast", "**missed**")];
        let filled = fill("Before\n<!-- figures: up -->\nstale\n<!-- end -->\nAfter\n", &runs, &[]).unwrap();
        let expected = "Before\n<!-- figures: up -->\n| Work | Beside | Target | Mesa 1.0 | Mesa 2.0 |\n\
            | --- | --- | --- | ---: | ---: |\n\
            | Upload | wgpu | at least 2x | 1 ms, 3.00x | **1 ms, 1.50x, missed** |\n<!-- end -->\nAfter\n";
        assert_eq!(filled, expected);
        assert_eq!(fill(&filled, &runs, &[]).unwrap(), filled);
    }

    #[test]
    fn the_row_on_drivers_has_a_line_for_each() {
        let mut runs = [run("1.0", "", "met"), run("2.0", "", "**missed**")];
        runs.iter_mut().for_each(|run| run.lines[0].row = DRIVERS.into());
        let filled = fill("<!-- figures: drivers -->\n<!-- end -->", &runs[..1], &runs[1..]).unwrap();
        let expected = "| Driver | Upload, at least 2x |\n| --- | ---: |\n| llvmpipe Mesa 1.0 (LLVM) | 1 ms |\n\
            | llvmpipe Mesa 2.0 (LLVM) | **1 ms, missed** |\n";
        assert!(filled.contains(expected), "{filled}");
    }

    #[test]
    fn a_row_with_no_place_or_a_place_with_no_row_is_an_error() {
        let runs = [run("1.0", "", "met")];
        assert!(fill("", &runs, &[]).unwrap_err().to_string().contains("row up has no place"));
        let page = "<!-- figures: up down -->\n<!-- end -->";
        assert!(fill(page, &runs, &[]).unwrap_err().to_string().contains("no row down"));
    }
}
