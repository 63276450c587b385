//! The manual's examples, so that tests run what users read.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

/// The checkout, from which pages are named.
pub const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// A fenced block.
#[derive(Debug)]
pub struct Block {
    /// Such as `docs/world.md`.
    pub page: String,
    /// The page and the anchor of the heading above it, as a link has them.
    pub place: String,
    /// Its tag.
    pub language: String,
    /// What is between the fences.
    pub text: String,
}

impl Block {
    /// The name that a block which stands for a file gives itself, in a comment on its first line.
    pub fn file_name(&self) -> Option<&str> {
        let name = self.text.strip_prefix("# ")?.split([':', '\n']).next()?;
        name.ends_with(&format!(".{}", self.language)).then_some(name)
    }
}

/// Every block of the README and of `docs/`, in the order of its page.
pub static BLOCKS: LazyLock<Vec<Block>> = LazyLock::new(|| {
    let docs = fs::read_dir(Path::new(CHECKOUT).join("docs")).expect("it is in the checkout");
    let docs = docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let pages = docs.filter(|page| page.ends_with(".md")).chain(["README.md".into()]);
    pages.flat_map(|page| Page::read(&page).blocks).collect()
});

/// The script of the manual whose first line names it.
pub fn example_script(name: &str) -> &'static str {
    &BLOCKS.iter().find(|block| block.file_name() == Some(name)).expect("it is in the manual").text
}

#[derive(Default)]
struct Page {
    anchors: Vec<String>,
    blocks: Vec<Block>,
    prose: String,
}

impl Page {
    fn read(name: &str) -> Self {
        let text = fs::read_to_string(Path::new(CHECKOUT).join(name)).expect(name);
        let (mut page, mut lines) = (Self::default(), text.lines().map(str::trim_end));
        while let Some(line) = lines.next() {
            if let Some(language) = line.trim_start().strip_prefix("```") {
                let inside = lines.by_ref().take_while(|line| line.trim_start() != "```");
                page.blocks.push(Block {
                    page: name.into(),
                    place: format!("{name}#{}", page.anchors.last().expect("a title comes first")),
                    language: language.into(),
                    text: inside.flat_map(|line| [line, "\n"]).collect(),
                });
            } else if line.starts_with('#') {
                page.anchors.push(anchor(line));
            } else {
                page.prose.extend([line, "\n"]);
            }
        }
        page
    }
}

/// As GitHub makes one.
fn anchor(heading: &str) -> String {
    let kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
    String::from_iter(heading.chars().filter(kept)).trim().to_lowercase().replace(' ', "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names and texts of the files that we wrote.
    fn sources(folder: &str, found: &mut Vec<(String, String)>) {
        const MADE: [&str; 7] =
            ["target", "node_modules", "dist", "build", "corpus", "artifacts", "venv"];
        for entry in fs::read_dir(Path::new(CHECKOUT).join(folder)).unwrap().map(Result::unwrap) {
            let name = entry.file_name().display().to_string();
            let kind = entry.file_type().unwrap();
            if kind.is_symlink() || MADE.contains(&&*name) || name.starts_with('.') && name != ".ci"
            {
                continue;
            } else if kind.is_dir() {
                sources(&format!("{folder}{name}/"), found);
            } else if let Ok(text) = fs::read_to_string(entry.path()) {
                found.push((format!("{folder}{name}"), text));
            }
        }
    }

    fn resolves(link: &str) -> bool {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        Path::new(CHECKOUT).join(file).exists()
            && (anchor.is_empty() || Page::read(file).anchors.iter().any(|known| known == anchor))
    }

    #[test]
    fn every_link_and_every_mention_of_a_page_resolves() {
        let (mut files, mut links) = (Vec::new(), Vec::new());
        sources("", &mut files);
        for (name, text) in &files {
            let is_in_a_name = |c: char| c.is_ascii_alphanumeric() || "./#-_".contains(c);
            let words = text.split(|c| !is_in_a_name(c)).map(|word| word.trim_end_matches('.'));
            let pages = words.filter(|word| word.starts_with("docs/") && word.contains(".md"));
            links.extend(pages.map(|page| (name, page.to_owned())));
            if name.ends_with(".md") {
                let folder = &name[..name.rfind('/').map_or(0, |slash| slash + 1)];
                for rest in Page::read(name).prose.split("](").skip(1) {
                    match rest.split(')').next().unwrap() {
                        url if url.contains("://") => {}
                        own if own.starts_with('#') => links.push((name, format!("{name}{own}"))),
                        other => links.push((name, format!("{folder}{other}"))),
                    }
                }
            }
        }
        assert!(links.len() > 200, "found only {}", links.len());
        links.retain(|(_, link)| !resolves(link));
        assert!(links.is_empty(), "{links:#?}");
    }

    /// The runners of the four languages each take every block in theirs.
    #[test]
    fn every_block_has_a_runner() {
        let script_tests = include_str!("../tests/scripts/main.rs");
        for block in &*BLOCKS {
            let is_used = |name: &str| {
                let commands = BLOCKS.iter().filter(|b| b.page == block.page && b.language == "sh");
                script_tests.contains(&format!("example_script({name:?})"))
                    || commands.into_iter().any(|commands| commands.text.contains(name))
            };
            let is_claimed = match &*block.language {
                "text" | "sh" | "rust" | "c" | "python" => true,
                _ => block.file_name().is_some_and(is_used),
            };
            assert!(is_claimed, "no test runs this block: {block:#?}");
        }
    }
}
