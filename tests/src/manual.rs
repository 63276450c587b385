//! The manual's examples, so that tests run what users read.

/// The script of `docs/scripts.md` whose first line names it.
pub fn example_script(name: &str) -> &'static str {
    let blocks = include_str!("../../docs/scripts.md").split("```");
    let mut scripts = blocks.filter_map(|block| block.strip_prefix("tcl\n"));
    scripts.find(|script| script.starts_with(&format!("# {name}:"))).expect("it is in the manual")
}
