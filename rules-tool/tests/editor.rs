//! The language server, as an editor talks to it.

use std::io::BufReader;
use std::process::{Child, ChildStdout, Command, Stdio};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

const RULE: &str = r#"/// Removes a limit that skips nothing of a small input.
rewrite Skip(l @ Limit { input, fetch: None, .. }) in finish {
    require zero: l.skip == 0 && is_small(input);
    select([], input)
}
example "Limit 0 None [] (Scan d)" => "Scan d";
example "Limit 1 None [] (Scan d)" => stops(zero);

fn is_small(r: Rel) -> bool { r.rows() < 100 }
"#;

const OWN_PLAN: &str = "node Term;\noperator Twice: Term { term: Term }\noperator Zero: Term {}\nphase all: up;\n\
    rewrite Nothing(Twice { term: Zero }) in all { Zero {} }\nexample \"Twice (Zero)\" => \"Zero\";\n";

/// A server with one open document.
struct Editor {
    server: Child,
    replies: BufReader<ChildStdout>,
    uri: String,
    text: String,
    _folder: tempfile::TempDir,
}

impl Editor {
    /// The document is in a crate with this one dependency.
    fn open(dependency: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let manifest =
            format!("[package]\nname = \"mine\"\n[dependencies]\n{dependency} = \"*\"\n");
        std::fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_weir-rules"));
        command.arg("lsp").env("XDG_CACHE_HOME", folder.path());
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let uri = url::Url::from_file_path(folder.path().join("a b.rules")).unwrap().to_string();
        let mut editor = Self { server, replies, uri, text: String::new(), _folder: folder };
        editor.request("initialize", json!({ "capabilities": {} }));
        editor.notify("initialized", json!({}));
        editor
    }

    fn send(&mut self, message: Message) {
        message.write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn reply(&mut self) -> Value {
        serde_json::to_value(Message::read(&mut self.replies).unwrap()).unwrap()
    }

    fn notify(&mut self, method: &str, params: Value) {
        self.send(Notification::new(method.to_owned(), params).into());
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(Request::new(1.into(), method.to_owned(), params).into());
        self.reply()
    }

    /// Replaces the text, and returns its diagnostics.
    fn type_in(&mut self, text: &str) -> Vec<Value> {
        self.text = text.to_owned();
        let document = json!({ "uri": self.uri, "languageId": "weir", "version": 1, "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }));
        self.reply()["params"]["diagnostics"].as_array().unwrap().clone()
    }

    /// Asks about the place just after the first occurrence of some text.
    fn ask(&mut self, method: &str, after: &str, mut params: Value) -> Value {
        let before = &self.text[..self.text.find(after).unwrap() + after.len()];
        let character = before.rsplit('\n').next().unwrap().len();
        let position = json!({ "line": before.matches('\n').count(), "character": character });
        params["textDocument"] = json!({ "uri": self.uri });
        params["range"] = json!({ "start": position, "end": position });
        params["position"] = position;
        let reply = self.request(&format!("textDocument/{method}"), params);
        reply.get("result").unwrap_or(&reply["error"]["message"]).clone()
    }

    fn completions(&mut self, after: &str) -> Vec<String> {
        let items = self.ask("completion", after, json!({}));
        items
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["label"].as_str().unwrap().to_owned())
            .collect()
    }

    /// The text after a workspace edit.
    fn edited(&self, edit: &Value) -> String {
        let offset = |at: &Value| {
            let lines = self.text.split_inclusive('\n').take(at["line"].as_u64().unwrap() as usize);
            lines.map(str::len).sum::<usize>() + at["character"].as_u64().unwrap() as usize
        };
        let mut text = self.text.clone();
        for change in edit["changes"][&self.uri].as_array().expect("an edit").iter().rev() {
            let place = offset(&change["range"]["start"])..offset(&change["range"]["end"]);
            text.replace_range(place, change["newText"].as_str().unwrap());
        }
        text
    }

    fn renamed(&mut self, after: &str, name: &str) -> String {
        let edit = self.ask("rename", after, json!({ "newName": name }));
        edit.as_str().map_or_else(|| self.edited(&edit), str::to_owned)
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        self.request("shutdown", Value::Null);
        self.notify("exit", Value::Null);
        assert!(self.server.wait().unwrap().success() || std::thread::panicking());
    }
}

#[test]
fn a_mistake_is_shown_with_its_fix() {
    let mut editor = Editor::open("weir");
    assert_eq!(editor.type_in(RULE), [Value::Null; 0]);
    let found = editor.type_in(&RULE.replace("l.skip", "l.skpi"));
    let start = json!({ "line": 2, "character": 20 });
    assert_eq!((&found[0]["code"], &found[0]["range"]["start"]), (&json!("R02"), &start));
    let fixes = editor.ask("codeAction", "l.sk", json!({ "context": { "diagnostics": [] } }));
    assert_eq!(editor.edited(&fixes[0]["edit"]), RULE);

    editor.type_in(&RULE.replace("    ", ""));
    let options = json!({ "options": { "tabSize": 4, "insertSpaces": true } });
    assert_eq!(editor.ask("formatting", "", options)[0]["newText"], RULE);
}

#[test]
fn examples_are_read_as_they_are_typed() {
    let mut editor = Editor::open("weir");
    for (old, new, said) in [
        ("\"Limit 1", "\"Limt 1", "did you mean `Limit`?"),
        ("1 None []", "1 None [d.nope]", "d.nope"),
        ("Limit 1 None [] (Scan d)", "CREATE TABLE t (x INT); SELECT y FROM t", "y"),
        ("\"Scan d\"", "\"Scna d\"", "did you mean `Scan`?"),
    ] {
        let found = editor.type_in(&RULE.replace(old, new));
        let message = found.first().and_then(|it| it["message"].as_str()).unwrap_or_default();
        assert!(found.len() == 1 && message.contains(said), "{new}: {found:?}");
    }
}

#[test]
fn names_lead_to_their_definitions_and_uses() {
    let mut editor = Editor::open("weir");
    editor.type_in(RULE);
    let start = json!({ "line": 1, "character": 25 });
    assert_eq!(editor.ask("definition", "[], in", json!({}))["range"]["start"], start);
    let built_in = editor.ask("definition", "sele", json!({}));
    assert!(built_in["uri"].as_str().unwrap().ends_with("build.rules"));
    for (after, shown) in [("@ Lim", "operator Limit"), ("l.sk", "skip: Int")] {
        assert!(editor.ask("hover", after, json!({})).to_string().contains(shown));
    }
    let uses =
        editor.ask("references", "fn is_", json!({ "context": { "includeDeclaration": true } }));
    let lines: Vec<_> =
        uses.as_array().unwrap().iter().map(|it| &it["range"]["start"]["line"]).collect();
    assert_eq!(lines, [2, 8]);
    let symbols = editor.ask("documentSymbol", "", json!({}));
    assert_eq!([&symbols[0]["name"], &symbols[1]["name"]], ["Skip", "is_small"]);
    let found = editor.request("workspace/symbol", json!({ "query": "SMALL" }));
    assert_eq!(found["result"], json!([symbols[1]]));
}

#[test]
fn renaming_keeps_the_meaning_or_is_refused() {
    let mut editor = Editor::open("weir");
    editor.type_in(RULE);
    assert_eq!(editor.renamed("fn is_", "is_tiny"), RULE.replace("is_small", "is_tiny"));
    assert_eq!(editor.renamed("stops(z", "all"), RULE.replace("zero", "all"));
    let spelled_out = RULE.replace("input)", "below)").replace("{ input,", "{ input: below,");
    assert_eq!(editor.renamed("is_small(in", "below"), spelled_out);
    assert!(editor.renamed("sele", "choose").contains("declared by another crate"));
    assert!(editor.renamed("is_small(in", "l").starts_with("then "));
    assert!(editor.renamed("fn is_", "rows").starts_with("then "));
}

#[test]
fn completion_follows_the_types() {
    let mut editor = Editor::open("weir");
    editor.type_in(&RULE.replace("l.skip", "l."));
    let members = editor.completions("zero: l.");
    let has = |name: &str| members.iter().any(|it| it == name);
    assert!(has("fetch") && has("rows") && !has("branches") && !has("sqrt"), "{members:?}");
    editor.type_in(&RULE.replace("r.rows()", "r.cols()."));
    let members = editor.completions("cols().");
    assert!(members.contains(&"disjoint".to_owned()) && !members.contains(&"rows".to_owned()));
    editor.type_in(&RULE.replace("select([], input)", "select([], i)"));
    assert_eq!(editor.completions("[], i")[..2], ["input", "l"]);
}

#[test]
fn a_plan_type_of_ones_own_has_its_own_names() {
    let mut editor = Editor::open("weir-rules-runtime");
    assert_eq!(editor.type_in(OWN_PLAN), [Value::Null; 0]);
    let names = editor.completions("all { Z");
    assert!(names.contains(&"Twice".to_owned()) && !names.contains(&"Join".to_owned()));
    assert_eq!(editor.renamed("operator Tw", "Double"), OWN_PLAN.replace("Twice", "Double"));
    editor.type_in(&OWN_PLAN.replace("\"Twice (Zero)", "\"Twice term=(Zero)"));
    assert!(editor.renamed("Term { te", "of").contains("\"Twice of=(Zero)"));
    editor.type_in(&OWN_PLAN.replace("in all", "in "));
    assert_eq!(editor.completions(") in "), ["all"]);
    editor.type_in(&OWN_PLAN.replace("term: Zero", "term: "));
    assert_eq!(editor.completions("Twice { term: ")[..2], ["Twice", "Zero"]);
    let found = editor.type_in(&OWN_PLAN.replace("(Zero)", "(Zreo)"));
    assert!(found[0]["message"].as_str().unwrap().contains("did you mean `Zero`?"), "{found:?}");
}
