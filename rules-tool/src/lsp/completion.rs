//! What may be written at a place, with what has the right type first.

use lsp_types::{CompletionItem, CompletionItemKind as Kind, Position};
use weir_rules_dsl::ir::{Field, Header, Kinds, Ty};
use weir_rules_dsl::{ITEM_WORDS, Span};

use super::analysis::Analysis;

const BODY_WORDS: [&str; 7] = ["require", "prefer", "alt", "let", "match", "if", "else"];
/// It stands for a name that is not typed yet, so that the text parses.
const PLACEHOLDER: &str = "unfinished";

struct Candidate {
    label: String,
    kind: Kind,
    detail: Option<String>,
    /// The type of its value, if it has one.
    ty: Option<Ty>,
}

impl Analysis {
    pub fn completions(&self, position: Position) -> Vec<CompletionItem> {
        let offset = self.offset(position);
        let text = &self.sources[self.file].text;
        let is_word_char = |c: char| c.is_alphanumeric() || c == '_';
        let start = text[..offset].trim_end_matches(is_word_char).len();
        let is_broken = self.item_at(offset).is_none();
        if is_broken && start == offset && !text[offset..].starts_with(is_word_char) {
            let place = Span { file: self.file, start, end: start };
            return self.edited(&[(place, PLACEHOLDER.to_owned())]).completions_at(start);
        }
        self.completions_at(start)
    }

    /// The completions of the word that starts at an offset.
    fn completions_at(&self, start: usize) -> Vec<CompletionItem> {
        let program = &self.program;
        let before = &self.sources[self.file].text[..start];
        let record = self.open_record(before).filter(|_| before.trim_end().ends_with(['{', ',']));
        let candidates = match record {
            Some(fields) => fields.iter().map(|field| self.field(field)).collect(),
            None if before.ends_with('.') && !before.ends_with("..") => self.members(before),
            None if matches!(before.split_whitespace().last(), Some("in" | "after")) => {
                let phases = program.phases.values();
                phases.filter_map(|it| self.declared(&it.header, Kind::MODULE, None)).collect()
            }
            None => self.names(start),
        };
        let expectations = program.expectations.iter().filter(|it| self.touches(it.at, start));
        let expected = expectations.min_by_key(|it| it.at.range().len()).map(|it| &it.ty);
        // In a pattern, an unfinished word is a new variable of the type that is matched.
        let variable = self.references().find(|it| it.at.start == start && it.at == it.definition);
        let expected = variable.and_then(|it| it.ty.as_ref()).or(expected);
        let fits = |ty: &Ty| {
            let is_generic = matches!(ty, Ty::Param(_));
            expected.is_some_and(|expected| !is_generic && self.is_accepted(ty, expected))
        };
        let item = |Candidate { label, kind, detail, ty }| {
            let rank =
                (!ty.as_ref().is_some_and(fits), !matches!(kind, Kind::VARIABLE | Kind::FIELD));
            let sort_text = Some(format!("{}{}{label}", u8::from(rank.0), u8::from(rank.1)));
            CompletionItem { label, kind: Some(kind), detail, sort_text, ..Default::default() }
        };
        let mut items: Vec<_> = candidates.into_iter().map(item).collect();
        items.sort_by(|a, b| a.sort_text.cmp(&b.sort_text));
        let mut seen = std::collections::HashSet::new();
        items.retain(|item| item.label != PLACEHOLDER && seen.insert(item.label.clone()));
        items
    }

    fn is_accepted(&self, given: &Ty, expected: &Ty) -> bool {
        self.program.could_unify(given, expected)
            || self.program.conversion(given, expected).is_some()
    }

    fn is_visible(&self, header: &Header) -> bool {
        (!header.private || header.span.file == self.file)
            && header.name.starts_with(char::is_alphabetic)
    }

    fn field(&self, Field { name, ty, .. }: &Field) -> Candidate {
        let detail = Some(self.program.show(ty));
        Candidate { label: name.clone(), kind: Kind::FIELD, detail, ty: Some(ty.clone()) }
    }

    fn declared(&self, header: &Header, kind: Kind, ty: Option<Ty>) -> Option<Candidate> {
        let detail = Some(self.signature(header));
        self.is_visible(header).then(|| Candidate { label: header.name.clone(), kind, detail, ty })
    }

    /// The operator or struct whose braces are open at the end of the text.
    fn open_record(&self, before: &str) -> Option<&[Field]> {
        let brace = opening_bracket(before)?;
        let name = before[..brace].trim_end().rsplit(|c: char| !c.is_alphanumeric()).next()?;
        let is_declaration = before[..brace].lines().last()?.contains("->");
        let program = &self.program;
        let structure = program.types.get_index_of(name).map(|named| program.struct_fields(named));
        let fields = program.operators.get(name).map(|operator| &operator.fields[..]).or(structure);
        fields.filter(|_| before[brace..].starts_with('{') && !is_declaration)
    }

    /// The type of the variable, field or call that ends a text.
    fn type_before(&self, text: &str) -> Option<Ty> {
        let name_end = text.strip_suffix(')').map_or(Some(text.len()), opening_bracket)?;
        let name = self.references().rfind(|reference| reference.at.end == name_end)?;
        let function = self.program.functions.values().find(|it| it.header.span == name.definition);
        let ty = function.map(|function| &function.result).or(name.ty.as_ref())?;
        Some(self.program.resolve(ty)).filter(|ty| !matches!(ty, Ty::Param(_) | Ty::Error))
    }

    /// What may follow a dot: the fields of the value before it, and the functions that take it.
    fn members(&self, before: &str) -> Vec<Candidate> {
        let program = &self.program;
        let receiver = self.type_before(before[..before.len() - 1].trim_end());
        let of_nodes = |kinds| {
            let fields = program.members(kinds).flat_map(|operator| &operator.fields);
            fields.filter(move |it| {
                kinds == Kinds::ALL || program.shared_field(kinds, &it.name).is_some()
            })
        };
        let fields: Vec<_> = match &receiver {
            Some(Ty::Named(named)) => program.struct_fields(*named).iter().collect(),
            Some(Ty::Node(_, kinds)) if *kinds != Kinds::ALL => of_nodes(*kinds).collect(),
            Some(_) => Vec::new(),
            None => of_nodes(Kinds::ALL).collect(),
        };
        let takes_receiver = |first: &Field| {
            receiver.as_ref().is_none_or(|receiver| self.is_accepted(receiver, &first.ty))
        };
        let functions =
            program.functions.values().filter(|it| it.params.first().is_some_and(takes_receiver));
        let methods = functions
            .filter_map(|it| self.declared(&it.header, Kind::METHOD, Some(it.result.clone())));
        fields.into_iter().map(|field| self.field(field)).chain(methods).collect()
    }

    /// The names in scope at an offset.
    fn names(&self, offset: usize) -> Vec<Candidate> {
        let program = &self.program;
        let plain = |label: &str, kind, ty: Option<Ty>| {
            let detail = ty.as_ref().map(|ty| program.show(ty));
            Candidate { label: label.to_owned(), kind, detail, ty }
        };
        let item_start = self.item_at(offset).map_or(offset, |header| header.extent.start);
        let variables = self
            .references()
            .filter(|it| it.at == it.definition && (item_start..offset).contains(&it.at.start))
            .map(|it| plain(self.text(it.at), Kind::VARIABLE, it.ty.clone()));
        let variants = (0..program.types.len()).flat_map(|named| {
            let variants = program.variants(named).iter();
            variants.map(move |it| plain(&it.name, Kind::ENUM_MEMBER, Some(Ty::Named(named))))
        });
        let words =
            ITEM_WORDS.iter().chain(&BODY_WORDS).map(|word| plain(word, Kind::KEYWORD, None));
        let declarations = (program.functions.values())
            .map(|it| (&it.header, Kind::FUNCTION, Some(it.result.clone())))
            .chain(
                program
                    .aliases
                    .values()
                    .map(|it| (&it.header, Kind::FUNCTION, Some(it.ty.clone()))),
            )
            .chain(
                program.settings.values().map(|it| (&it.header, Kind::VALUE, Some(it.ty.clone()))),
            )
            .chain(
                program
                    .operators
                    .values()
                    .map(|it| (&it.header, Kind::STRUCT, Some(Ty::any(it.sort)))),
            )
            .chain(
                program
                    .types
                    .values()
                    .enumerate()
                    .map(|(at, it)| (&it.header, Kind::STRUCT, Some(Ty::Named(at)))),
            )
            .chain(program.nodes.values().map(|it| (&it.header, Kind::INTERFACE, None)))
            .chain(program.classes.values().map(|it| (&it.header, Kind::INTERFACE, None)))
            .chain(program.phases.values().map(|it| (&it.header, Kind::MODULE, None)))
            .filter_map(|(header, kind, ty)| self.declared(header, kind, ty));
        variables.chain(declarations).chain(variants).chain(words).collect()
    }
}

/// Where the innermost bracket that is open at the end of a text starts.
fn opening_bracket(text: &str) -> Option<usize> {
    let mut depth = 0;
    let mut brackets = text.rmatch_indices(['{', '}', '(', ')', '[', ']']);
    let (at, _) = brackets.find(|(_, mark)| {
        depth += if "})]".contains(mark) { 1 } else { -1 };
        depth < 0
    })?;
    Some(at)
}
