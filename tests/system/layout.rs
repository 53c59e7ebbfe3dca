//! The source keeps the shape that `docs/architecture.md` describes. Test code is exempt.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use syn::visit::Visit;
use syn::{Item, UseTree};

use crate::support::repository;

/// A module imports only from the rows before its own.
const ROWS: [&[&str]; 11] = [
    &["error"],
    &["domain"],
    &["netspec", "store", "sync"],
    &["config", "gpu", "imaging", "model", "process", "telemetry"],
    &["alarms", "capture", "detect", "fusion", "health", "pairing"],
    &["reading", "video"],
    &["history", "tailoring"],
    &["calibrate", "dataset", "engine", "output"],
    &["models", "rig"],
    &["daemon"],
    &["cli"],
];

/// Names from the crate's root, such as `["detect", "planner", "Plan"]`.
type ItemPath = Vec<String>;

/// What one file says about others.
#[derive(Default)]
struct SourceFile {
    module: ItemPath,
    children: BTreeSet<String>,
    /// What each name that a `use` brings in stands for.
    imported: BTreeMap<String, ItemPath>,
    /// Modules whose every name is brought in.
    globs: Vec<ItemPath>,
    defined: BTreeSet<String>,
    /// Every path into the crate that the file names, apart from its re-exports.
    named: Vec<ItemPath>,
    /// How many inline modules deep the visitor is.
    depth: usize,
}

fn is_test_only(attributes: &[syn::Attribute]) -> bool {
    let says_test = |list: &syn::MetaList| list.path.is_ident("cfg") && list.tokens.to_string() == "test";
    attributes.iter().any(|attribute| attribute.meta.require_list().is_ok_and(says_test))
}

impl SourceFile {
    /// `None` for a path into another crate.
    fn absolute(&self, path: &[String]) -> Option<ItemPath> {
        let supers = path.iter().take_while(|name| *name == "super").count();
        match path.first()?.as_str() {
            "crate" => Some(path[1..].to_vec()),
            "self" => Some([&self.module, &path[1..]].concat()),
            "super" => {
                let kept = self.module.len() - supers.saturating_sub(self.depth);
                Some([&self.module[..kept], &path[supers..]].concat())
            }
            first if self.children.contains(first) => Some([&self.module, path].concat()),
            first => Some([self.imported.get(first)?, &path[1..]].concat()),
        }
    }

    fn import(&mut self, tree: &UseTree, mut path: ItemPath, visibility: &syn::Visibility) {
        let name = match tree {
            UseTree::Path(inner) => {
                path.push(inner.ident.to_string());
                return self.import(&inner.tree, path, visibility);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.import(tree, path.clone(), visibility);
                }
                return;
            }
            UseTree::Name(name) if name.ident == "self" => path.last().cloned(),
            UseTree::Name(name) => {
                path.push(name.ident.to_string());
                path.last().cloned()
            }
            UseTree::Rename(rename) => {
                path.push(rename.ident.to_string());
                Some(rename.rename.to_string())
            }
            UseTree::Glob(_) => None,
        };
        let Some(target) = self.absolute(&path) else { return };
        let is_reexport = !matches!(visibility, syn::Visibility::Inherited) && target.starts_with(&self.module);
        if !is_reexport {
            self.named.push(target.clone());
        }
        match name {
            Some(name) => drop(self.imported.insert(name, target)),
            None => self.globs.push(target),
        }
    }
}

impl Visit<'_> for SourceFile {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(module) if is_test_only(&module.attrs) => {}
            Item::Impl(block) if is_test_only(&block.attrs) => {}
            Item::Use(import) if is_test_only(&import.attrs) => {}
            Item::Use(import) => self.import(&import.tree, Vec::new(), &import.vis),
            Item::Mod(module) => {
                self.depth += 1;
                syn::visit::visit_item_mod(self, module);
                self.depth -= 1;
            }
            _ => syn::visit::visit_item(self, item),
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_ident(&mut self, name: &syn::Ident) {
        self.defined.insert(name.to_string());
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names: ItemPath = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        if names.len() > 1 {
            self.named.extend(self.absolute(&names));
        }
        for segment in &path.segments {
            self.visit_path_arguments(&segment.arguments);
        }
    }

    /// A macro's arguments are not parsed, so only paths that start with `crate` are found in them.
    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        let text = call.tokens.to_string().replace(" :: ", "::");
        for word in text.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':')) {
            match word.strip_prefix("crate::") {
                Some(path) => self.named.push(path.split("::").map(String::from).collect()),
                None => drop(self.defined.insert(word.to_owned())),
            }
        }
    }
}

/// The files of a crate, by module.
#[derive(Default)]
struct Sources {
    files: BTreeMap<ItemPath, SourceFile>,
    texts: BTreeMap<PathBuf, String>,
}

impl Sources {
    fn of(folder: &Path) -> Self {
        let mut sources = Self::default();
        sources.read(&folder.join("lib.rs"), folder, Vec::new());
        sources
    }

    fn read(&mut self, path: &Path, folder: &Path, module: ItemPath) {
        let text = std::fs::read_to_string(path).unwrap();
        let syntax = syn::parse_file(&text).unwrap();
        let mut file = SourceFile { module: module.clone(), ..SourceFile::default() };
        for item in &syntax.items {
            if let Item::Mod(child) = item
                && child.content.is_none()
                && !is_test_only(&child.attrs)
            {
                let name = child.ident.to_string();
                let own_folder = folder.join(&name);
                let flat = own_folder.with_extension("rs");
                let child_path = if flat.exists() { flat } else { own_folder.join("mod.rs") };
                self.read(&child_path, &own_folder, [module.clone(), vec![name.clone()]].concat());
                file.children.insert(name);
            }
        }
        file.visit_file(&syntax);
        self.files.insert(module, file);
        self.texts.insert(path.to_owned(), text);
    }

    /// The module whose file defines what `path` names, through any re-exports. `None` if it names only a module.
    fn home_of(&self, path: &[String]) -> Option<&ItemPath> {
        let depth = (0..=path.len()).rfind(|&depth| self.files.contains_key(&path[..depth]))?;
        let file = &self.files[&path[..depth]];
        let name = path.get(depth)?;
        if let Some(target) = file.imported.get(name).filter(|target| target[..] != path[..=depth]) {
            return self.home_of(target);
        }
        let mut globbed = file.globs.iter().filter_map(|module| self.files.get(module));
        let through_glob = globbed.find(|other| other.defined.contains(name));
        Some(&through_glob.unwrap_or(file).module)
    }

    fn imports_of(&self, file: &SourceFile) -> BTreeSet<&ItemPath> {
        file.named.iter().filter_map(|path| self.home_of(path)).filter(|home| **home != file.module).collect()
    }

    /// Each import from a row that is not below the importer's, and each module that is in no row.
    fn rows_broken(&self, rows: &[&[&str]]) -> BTreeSet<String> {
        let row_of = |name: &str| rows.iter().position(|row| row.contains(&name));
        let mut broken = BTreeSet::new();
        for file in self.files.values() {
            let Some(top) = file.module.first() else { continue };
            if row_of(top).is_none() {
                broken.insert(format!("{top} is in no row"));
            }
            for other in file.named.iter().filter_map(|path| path.first()) {
                if other != top && row_of(other) >= row_of(top) {
                    broken.insert(format!("{} imports {other}", file.module.join("::")));
                }
            }
        }
        broken
    }

    /// Each import that leads back to the importer.
    fn circles(&self) -> Vec<String> {
        let imports: BTreeMap<_, _> = self.files.values().map(|file| (&file.module, self.imports_of(file))).collect();
        let reaches = |from: &ItemPath, goal: &ItemPath| {
            let mut seen = BTreeSet::new();
            let mut to_visit = vec![from];
            while let Some(module) = to_visit.pop() {
                to_visit.extend(imports[module].iter().filter(|next| seen.insert(**next)));
            }
            seen.contains(goal)
        };
        let mut circles = Vec::new();
        for (module, imported) in &imports {
            for other in imported.iter().filter(|other| reaches(other, module)) {
                circles.push(format!("{} imports {}", module.join("::"), other.join("::")));
            }
        }
        circles
    }
}

#[test]
fn every_module_imports_only_from_the_rows_below_its_own() {
    assert_eq!(Sources::of(&repository("src")).rows_broken(&ROWS), BTreeSet::new());
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_eq!(Sources::of(&repository("src")).circles(), [""; 0]);
}

#[test]
fn the_checks_see_through_re_exports_and_inline_paths() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("low")).unwrap();
    for (name, text) in [
        ("lib.rs", "mod high; mod low; mod stray;"),
        ("high.rs", "pub fn top() {}"),
        ("stray.rs", ""),
        ("low/mod.rs", "mod a; mod b; pub use a::A; pub use b::*;"),
        ("low/a.rs", "use super::B; pub struct A(B); fn f() { crate::high::top() }"),
        ("low/b.rs", "pub struct B; fn f(_: super::A) {} #[cfg(test)] mod tests { use crate::high; }"),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let sources = Sources::of(folder.path());
    let broken = sources.rows_broken(&[&["low"], &["high"]]);
    assert_eq!(Vec::from_iter(broken), ["low::a imports high", "stray is in no row"]);
    assert_eq!(sources.circles(), ["low::a imports low::b", "low::b imports low::a"]);
}

#[test]
fn there_is_one_clock_and_every_line_fits() {
    let mut faults = Vec::new();
    for (path, text) in Sources::of(&repository("src")).texts {
        for (number, line) in (1..).zip(text.lines()) {
            if line.split(|c: char| !c.is_alphanumeric()).any(|word| word == "Instant") {
                faults.push(format!("{}:{number}: use `Timestamp`", path.display()));
            }
            // rustfmt leaves a whole statement unformatted when one of its lines cannot be made to fit.
            if line.chars().count() > 120 {
                faults.push(format!("{}:{number}: break the line", path.display()));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn the_architecture_page_lists_every_row() {
    let page = std::fs::read_to_string(repository("docs/architecture.md")).unwrap();
    for (number, row) in (1..).zip(ROWS) {
        let modules: Vec<String> = row.iter().map(|module| format!("`{module}`")).collect();
        let line = format!("| {number} | {} |", modules.join(", "));
        assert!(page.contains(&line), "docs/architecture.md lacks {line}");
    }
}
