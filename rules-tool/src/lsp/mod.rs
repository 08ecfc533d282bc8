//! The language server: the protocol, and the documents that are open.

mod analysis;

use std::collections::BTreeMap;
use std::path::PathBuf;

use analysis::Analysis;
use anyhow::{Context, Result, bail};
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::{
    DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams,
    DocumentFormattingParams, TextDocumentPositionParams, Uri,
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
        .filter_map(|path| Some(publish(uri_of(path), analysis.diagnostics(path)?)))
        .collect())
}

fn answer(documents: &Documents, Request { method, params, .. }: Request) -> Result<Value> {
    if method == "textDocument/formatting" {
        let path = path_of(&from_value::<DocumentFormattingParams>(params)?.text_document.uri)?;
        return Ok(to_value(analysis::formatting(
            documents.get(&path).context("the document is not open")?,
        ))?);
    }
    let TextDocumentPositionParams { text_document, position } = from_value(params)?;
    let analysis = Analysis::of(&path_of(&text_document.uri)?, documents)?;
    Ok(match method.as_str() {
        "textDocument/definition" => to_value(analysis.definition(position))?,
        "textDocument/hover" => to_value(analysis.hover(position))?,
        "textDocument/completion" => to_value(analysis.completions(position))?,
        other => bail!("`{other}` is not supported"),
    })
}
