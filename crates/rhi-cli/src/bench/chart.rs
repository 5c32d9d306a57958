//! The results of `rhi bench` as an SVG: a panel for each source and destination, all on the same axes.

use std::fmt::{self, Write};
use std::ops::RangeInclusive;

use super::report::{Curve, HOST, Point, Report, spell};

/// A panel's plot, and the room that it takes with its labels.
const PLOT: [f64; 2] = [220.0, 130.0];
const CELL: [f64; 2] = [280.0, 184.0];
/// From a cell's corner to its plot's.
const INSET: [f64; 2] = [44.0, 26.0];
const HEADING: f64 = 58.0;

/// Colours that stay apart for those who mix up red and green, each with a dash of its own.
const STYLES: [(&str, &str, &str); 4] = [
    ("direct", "#0072b2", "none"),
    ("staging", "#d55e00", "6 3"),
    ("host-bounce", "#009e73", "2 3"),
    ("upload or readback", "#444444", "none"),
];

/// Both are logarithmic.
struct Axes {
    /// In powers of two.
    sizes: RangeInclusive<f64>,
    /// In powers of ten.
    decades: RangeInclusive<i32>,
}

impl Axes {
    fn around(report: &Report) -> Self {
        let speeds =
            || report.curves.iter().flat_map(|curve| &curve.points).map(|point| point.bandwidth().log10());
        let lowest = speeds().reduce(f64::min).unwrap_or(0.0).floor() as i32;
        let highest = speeds().reduce(f64::max).unwrap_or(0.0).ceil() as i32;
        let [first, last] =
            [report.sizes.first(), report.sizes.last()].map(|size| (*size.unwrap_or(&1) as f64).log2());
        Self { sizes: first..=last.max(first + 1.0), decades: lowest..=highest.max(lowest + 1) }
    }

    fn x(&self, size: u64) -> f64 {
        PLOT[0] * ((size as f64).log2() - self.sizes.start()) / (self.sizes.end() - self.sizes.start())
    }

    fn y(&self, bandwidth: f64) -> f64 {
        let (lowest, highest) = (f64::from(*self.decades.start()), f64::from(*self.decades.end()));
        PLOT[1] * (highest - bandwidth.log10()) / (highest - lowest)
    }
}

pub(super) fn draw(report: &Report) -> Result<String, fmt::Error> {
    let places: Vec<&str> = [HOST].into_iter().chain(report.devices.iter().map(String::as_str)).collect();
    let [width, height] = [CELL[0] * places.len() as f64 + 12.0, CELL[1] * places.len() as f64 + HEADING];
    let (axes, mut svg) = (Axes::around(report), String::new());
    writeln!(
        svg,
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" font-family="sans-serif" font-size="11" fill="#222">
<title>Bandwidth against size</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="24" font-size="15" font-weight="bold">Bandwidth against size</text>
<text x="12" y="43">GB/s, from the row's place to the column's. Both axes are logarithmic.</text>"##
    )?;
    for (row, src) in places.iter().enumerate() {
        for (column, dst) in places.iter().enumerate() {
            let [x, y] = [INSET[0] + CELL[0] * column as f64, HEADING + INSET[1] + CELL[1] * row as f64];
            writeln!(svg, r#"<g transform="translate({x} {y})">"#)?;
            if (row, column) == (0, 0) {
                legend(&mut svg)?;
            } else {
                frame(&mut svg, &axes, &report.sizes, &format!("{} \u{2192} {}", escape(src), escape(dst)))?;
                let mut curves =
                    report.curves.iter().filter(|curve| (&*curve.src, &*curve.dst) == (src, dst));
                curves.try_for_each(|curve| line(&mut svg, &axes, curve))?;
            }
            writeln!(svg, "</g>")?;
        }
    }
    writeln!(svg, "</svg>")?;
    Ok(svg)
}

fn legend(svg: &mut String) -> fmt::Result {
    for ((name, color, dash), y) in STYLES.into_iter().zip((10..).step_by(20)) {
        writeln!(
            svg,
            r#"<path d="M0 {y}h32" stroke="{color}" stroke-width="2" stroke-dasharray="{dash}"/>"#
        )?;
        writeln!(svg, r#"<text x="40" y="{}">{name}</text>"#, y + 4)?;
    }
    writeln!(svg, r#"<circle cx="16" cy="90" r="3"/><text x="40" y="94">the planner's choice</text>"#)
}

fn frame(svg: &mut String, axes: &Axes, sizes: &[u64], title: &str) -> fmt::Result {
    let [width, height] = PLOT;
    writeln!(svg, r#"<text y="-8" font-weight="bold">{title}</text>"#)?;
    for bandwidth in axes.decades.clone().map(|power| 10f64.powi(power)) {
        let (y, digits) = (axes.y(bandwidth), (-bandwidth.log10()).round().max(0.0) as usize);
        writeln!(svg, r##"<path d="M0 {y:.1}h{width}" stroke="#ddd"/>"##)?;
        writeln!(svg, r#"<text x="-6" y="{:.1}" text-anchor="end">{bandwidth:.digits$}</text>"#, y + 4.0)?;
    }
    let mut last = f64::MIN;
    for &size in sizes {
        let x = axes.x(size);
        // A label needs about this much room.
        if x - last >= 50.0 {
            last = x;
            writeln!(svg, r##"<path d="M{x:.1} 0v{height}" stroke="#ddd"/>"##)?;
            writeln!(
                svg,
                r#"<text x="{x:.1}" y="{}" text-anchor="middle">{}</text>"#,
                height + 15.0,
                spell(size)
            )?;
        }
    }
    Ok(())
}

fn line(svg: &mut String, axes: &Axes, curve: &Curve) -> fmt::Result {
    let route = STYLES.iter().find(|(name, ..)| *name == curve.route);
    let (_, color, dash) = route.unwrap_or(&STYLES[3]);
    let at = |point: &Point| [axes.x(point.size), axes.y(point.bandwidth())];
    if !curve.points.is_empty() {
        let points: Vec<String> =
            curve.points.iter().map(at).map(|[x, y]| format!("{x:.1},{y:.1}")).collect();
        let style = format!(r#"fill="none" stroke="{color}" stroke-width="2" stroke-dasharray="{dash}""#);
        writeln!(svg, r#"<polyline points="{}" {style}/>"#, points.join(" "))?;
    }
    // A lone point has no line to show it.
    let marked =
        curve.points.iter().filter(|point| point.planned && (route.is_some() || curve.points.len() == 1));
    marked
        .map(at)
        .try_for_each(|[x, y]| writeln!(svg, r#"<circle cx="{x:.1}" cy="{y:.1}" r="3" fill="{color}"/>"#))
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_point_lies_where_its_size_and_bandwidth_say() {
        let point = |size: u64, bandwidth: f64| Point {
            size,
            seconds: size as f64 / bandwidth / 1e9,
            planned: size > 4096,
        };
        let points = vec![point(4096, 0.2), point(1 << 16, 1.0), point(1 << 20, 5.0)];
        let curves = vec![Curve { points, ..Curve::new("a<b", "a<b", "staging") }];
        let (sizes, devices) = (vec![4096, 1 << 16, 1 << 20], vec!["a<b".into()]);
        let svg = draw(&Report { sizes, devices, unopened: Vec::new(), curves }).unwrap();
        assert!(
            svg.contains(r##"points="0.0,110.4 110.0,65.0 220.0,19.6" fill="none" stroke="#d55e00""##),
            "{svg}"
        );
        assert_eq!(svg.matches(r##"r="3" fill="#d55e00""##).count(), 2);
        assert!(
            [">0.1<", ">10<", ">64 KiB<", "host \u{2192} a&lt;b"].iter().all(|text| svg.contains(text)),
            "{svg}"
        );
    }
}
