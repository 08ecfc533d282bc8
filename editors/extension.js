// Starts the language server when a .rules file opens.

const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const command = workspace.getConfiguration("weir").get("server");
  const documentSelector = [{ scheme: "file", language: "weir" }];
  client = new LanguageClient("weir", "Weir rules", { command, args: ["lsp"] }, { documentSelector });
  return client.start();
};

exports.deactivate = () => client?.stop();
