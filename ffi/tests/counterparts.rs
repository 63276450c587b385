//! Fails when the Rust API has a function, field or variant that `counterparts.txt` does not
//! account for, or when that file names something that no longer exists.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use syn::{Attribute, Fields, Ident, ImplItem, Item, Type, UseTree, Visibility};

fn path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(file)
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn parse(path: &Path) -> Vec<Item> {
    syn::parse_file(&read(path)).expect("the crate compiles").items
}

fn is_public(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}

/// What is hidden is for libdive's own crates, and no part of the API.
fn is_offered(visibility: &Visibility, attributes: &[Attribute]) -> bool {
    let hides = |attribute: &Attribute| {
        attribute.path().is_ident("doc")
            && attribute.parse_args::<Ident>().is_ok_and(|word| word == "hidden")
    };
    is_public(visibility) && !attributes.iter().any(hides)
}

fn names(tree: &UseTree) -> Vec<String> {
    match tree {
        UseTree::Path(path) => names(&path.tree),
        UseTree::Group(group) => group.items.iter().flat_map(names).collect(),
        UseTree::Name(name) => vec![name.ident.to_string()],
        UseTree::Rename(rename) => vec![rename.ident.to_string()],
        UseTree::Glob(_) => panic!("a glob hides what is exported"),
    }
}

/// Every item in a folder's files. `wire` is hidden.
fn items_under(path: &Path) -> Vec<Item> {
    match fs::read_dir(path) {
        Ok(_) if path.ends_with("wire") => Vec::new(),
        Ok(entries) => entries.flat_map(|entry| items_under(&entry.unwrap().path())).collect(),
        Err(_) => parse(path),
    }
}

/// The name of a function or type, and the names of its public members.
fn members(item: &Item) -> Option<(String, Vec<String>)> {
    let (owner, members): (_, Vec<_>) = match item {
        Item::Fn(function) if is_public(&function.vis) => {
            return Some((function.sig.ident.to_string(), vec![String::new()]));
        }
        Item::Enum(choice) if is_public(&choice.vis) => {
            (&choice.ident, choice.variants.iter().map(|variant| &variant.ident).collect())
        }
        Item::Struct(syn::ItemStruct { vis, ident, fields: Fields::Named(fields), .. })
            if is_public(vis) =>
        {
            let public = fields.named.iter().filter(|field| is_public(&field.vis));
            (ident, public.filter_map(|field| field.ident.as_ref()).collect())
        }
        Item::Impl(block) => {
            let Type::Path(owner) = &*block.self_ty else { return None };
            let methods = block.items.iter().filter_map(|item| match item {
                ImplItem::Fn(method) if is_offered(&method.vis, &method.attrs) => {
                    Some(&method.sig.ident)
                }
                _ => None,
            });
            (&owner.path.segments.last()?.ident, methods.collect())
        }
        _ => return None,
    };
    Some((owner.to_string(), members.iter().map(ToString::to_string).collect()))
}

/// What a crate exports, as owners and members. A free function has one member, with no name.
fn api(folder: &str) -> Vec<(String, String)> {
    let exports = parse(&path(folder).join("lib.rs")).into_iter().filter_map(|item| match item {
        Item::Use(export) if is_offered(&export.vis, &export.attrs) => Some(names(&export.tree)),
        _ => None,
    });
    let exported: BTreeSet<_> = exports.flatten().collect();
    let items = items_under(&path(folder));
    flatten(items.iter().filter_map(members).filter(|(owner, _)| exported.contains(owner)))
}

/// The same for a public module, all of whose public items are exported.
fn module_api(folder: &str) -> Vec<(String, String)> {
    flatten(items_under(&path(folder)).iter().filter_map(members))
}

fn flatten(owners: impl Iterator<Item = (String, Vec<String>)>) -> Vec<(String, String)> {
    owners.flat_map(|(owner, all)| all.into_iter().map(move |one| (owner.clone(), one))).collect()
}

/// Makes `CaughtUp` and `CAUGHT_UP` the same.
fn folded(name: &str) -> String {
    name.replace('_', "").to_lowercase()
}

#[test]
fn the_c_api_covers_the_rust_api() {
    let header = read(&path("../include/dive.h"));
    let code = header.split("/*").map(|piece| piece.split_once("*/").map_or(piece, |(_, c)| c));
    let words = code.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let declared: BTreeSet<_> = words.map(folded).collect();

    let table = read(&path("tests/counterparts.txt"));
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let rules: BTreeMap<_, _> = lines.map(|line| line.split_once(' ').expect(line)).collect();
    let mut unused: BTreeSet<_> = rules.keys().copied().collect();

    let mut gaps = Vec::new();
    let apis = [
        api("../core/src"),
        module_api("../core/src/proxy"),
        module_api("../core/src/names"),
        api("../std-adapter/src"),
        api("../extras/scenes/src"),
    ];
    for (owner, member) in apis.concat() {
        let item = format!("{owner}::{member}");
        let keys = [item.trim_end_matches(':'), &format!("{owner}::*")];
        let rule = keys.iter().find_map(|&key| rules.get_key_value(key));
        let is_covered = rule.is_some_and(|(key, answer)| {
            unused.remove(key);
            let mut candidates = answer.split_whitespace().map(|name| name.replace('*', &member));
            answer.trim_start().starts_with('(')
                || candidates.any(|name| declared.contains(&folded(&name)))
        });
        gaps.extend((!is_covered).then_some(item));
    }
    assert!(
        gaps.is_empty(),
        "give these a C counterpart or a reason in counterparts.txt: {gaps:#?}"
    );
    assert!(unused.is_empty(), "counterparts.txt names what the Rust API lacks: {unused:#?}");
}
