//! The language server: the protocol, and the documents that are open.

mod analysis;
mod completion;
mod names;
mod problems;

use std::collections::BTreeMap;
use std::path::PathBuf;

use analysis::Analysis;
use anyhow::{Context, Result, bail};
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::{
    CodeActionParams, DidChangeTextDocumentParams, DidCloseTextDocumentParams,
    DidOpenTextDocumentParams, ReferenceParams, RenameParams, TextDocumentPositionParams, Uri,
    WorkspaceSymbolParams,
};
use serde_json::{Value, from_value, json, to_value};
use url::Url;

/// The text of each open document, which may differ from its file's.
type Documents = BTreeMap<PathBuf, String>;

fn path_of(uri: &Uri) -> Result<PathBuf> {
    Url::parse(uri.as_str())?
        .to_file_path()
        .ok()
        .with_context(|| format!("{} is not a file", uri.as_str()))
}

fn uri_of(path: impl AsRef<std::path::Path>) -> Option<Uri> {
    Url::from_file_path(path).ok()?.as_str().parse().ok()
}

pub fn serve() -> Result<()> {
    let (connection, threads) = Connection::stdio();
    connection.initialize(json!({
        "textDocumentSync": 1,
        "definitionProvider": true,
        "hoverProvider": true,
        "completionProvider": { "triggerCharacters": ["."] },
        "documentFormattingProvider": true,
        "referencesProvider": true,
        "renameProvider": true,
        "documentSymbolProvider": true,
        "workspaceSymbolProvider": true,
        "codeActionProvider": { "codeActionKinds": ["quickfix"] },
    }))?;
    let mut documents = Documents::new();
    for message in &connection.receiver {
        match message {
            Message::Request(request) if connection.handle_shutdown(&request)? => break,
            Message::Request(request) => {
                let id = request.id.clone();
                let failed = |error: anyhow::Error| {
                    Response::new_err(
                        id.clone(),
                        ErrorCode::RequestFailed as i32,
                        error.to_string(),
                    )
                };
                connection.sender.send(
                    answer(&documents, request)
                        .map_or_else(failed, |result| Response::new_ok(id.clone(), result))
                        .into(),
                )?;
            }
            Message::Notification(notification) => match update(&mut documents, notification) {
                Ok(published) => published
                    .into_iter()
                    .try_for_each(|notification| connection.sender.send(notification.into()))?,
                Err(error) => eprintln!("{error:#}"),
            },
            Message::Response(_) => {}
        }
    }
    drop(connection);
    Ok(threads.join()?)
}

/// Takes in a change, and returns the diagnostics of every open document that it may affect.
fn update(
    documents: &mut Documents,
    Notification { method, params }: Notification,
) -> Result<Vec<Notification>> {
    let (uri, text) = match method.as_str() {
        "textDocument/didOpen" => from_value(params).map(|it: DidOpenTextDocumentParams| {
            (it.text_document.uri, Some(it.text_document.text))
        })?,
        "textDocument/didChange" => {
            from_value(params).map(|mut it: DidChangeTextDocumentParams| {
                (it.text_document.uri, it.content_changes.pop().map(|change| change.text))
            })?
        }
        "textDocument/didClose" => {
            from_value(params).map(|it: DidCloseTextDocumentParams| (it.text_document.uri, None))?
        }
        _ => return Ok(Vec::new()),
    };
    let publish = |uri, diagnostics| {
        Notification::new(
            "textDocument/publishDiagnostics".to_owned(),
            json!({ "uri": uri, "diagnostics": diagnostics }),
        )
    };
    let path = path_of(&uri)?;
    let Some(text) = text else {
        documents.remove(&path);
        return Ok(vec![publish(Some(uri), Vec::new())]);
    };
    documents.insert(path.clone(), text);
    let analysis = Analysis::of(&path, documents)?;
    Ok(documents
        .keys()
        .filter_map(|path| Some(publish(uri_of(path), analysis.problems(path)?)))
        .collect())
}

fn answer(documents: &Documents, Request { method, params, .. }: Request) -> Result<Value> {
    if method == "workspace/symbol" {
        let query = from_value::<WorkspaceSymbolParams>(params)?.query.to_lowercase();
        let mut symbols = Vec::new();
        for path in documents.keys() {
            let analysis = Analysis::of(path, documents)?;
            let found =
                analysis.symbols(|it| !it.imported && it.name.to_lowercase().contains(&query));
            let new: Vec<_> =
                found.into_iter().filter(|symbol| !symbols.contains(symbol)).collect();
            symbols.extend(new);
        }
        return Ok(symbols.into());
    }
    let uri = params.pointer("/textDocument/uri").cloned();
    let path = path_of(&from_value(uri.with_context(|| format!("`{method}` is not supported"))?)?)?;
    if method == "textDocument/formatting" {
        let text = documents.get(&path).context("the document is not open")?;
        return Ok(to_value(analysis::formatting(text))?);
    }
    let analysis = Analysis::of(&path, documents)?;
    let position = from_value(params.clone()).map(|it: TextDocumentPositionParams| it.position);
    Ok(match method.as_str() {
        "textDocument/definition" => to_value(analysis.definition(position?))?,
        "textDocument/hover" => to_value(analysis.hover(position?))?,
        "textDocument/completion" => to_value(analysis.completions(position?))?,
        "textDocument/references" => {
            let context = from_value::<ReferenceParams>(params)?.context;
            to_value(analysis.uses(position?, context.include_declaration))?
        }
        "textDocument/rename" => {
            to_value(analysis.rename(position?, &from_value::<RenameParams>(params)?.new_name)?)?
        }
        "textDocument/documentSymbol" => {
            analysis.symbols(|it| it.span.file == analysis.file).into()
        }
        "textDocument/codeAction" => {
            to_value(analysis.quick_fixes(from_value::<CodeActionParams>(params)?.range))?
        }
        other => bail!("`{other}` is not supported"),
    })
}
