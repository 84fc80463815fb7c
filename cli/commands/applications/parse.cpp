#include "cli/parser.h"

namespace weir::cli {
namespace {

void add_request(CommandTree& tree) {
  const auto [app, request] = tree.add<SendRequest>(
      tree.root(), "request", "Send a command or a query to the handlers, and print its result",
      R"(weir request shop.PlaceOrder '{"order":"o-7","item":"tea"}' --key o-7 --id o-7)"
      "\n  "
      R"(weir request shop.StockLeft '{"item":"tea"}' --query)");
  value(app, "TYPE", "", request.type, any_text, "The payload's type name")->required();
  value(app, "JSON", "", request.json, any_text, "Its fields, as an object");
  CLI::Option* query = app.add_flag("--query", request.query, "The type is a query");
  value(app, "--key", "KEY", request.key, any_text, "What the type's routing_key would give");
  value(app, "--id", "ID", request.id, any_text,
        "A repeat with this id is handled once, and gives the first result")
      ->excludes(query);
}

void add_errors(CommandTree& tree) {
  CLI::App& errors = tree.family("errors", "List or retry the failures of handlers",
                                 "weir errors list\n  weir errors retry error:3");
  const auto list =
      tree.add<ListErrors>(errors, "list", "List the latest failures", "weir errors list --json");
  value(list.app, "--consumer", "NAME", list.command.consumer, any_text, "Only this consumer's");
  value(list.app, "--count", "N|all", list.command.count, or_none(count<std::uint64_t, 1>, "all"),
        "At most this many")
      ->default_str(std::to_string(list.command.count));

  const auto retry = tree.add<RetryError>(
      errors, "retry", "Give a failed message to its handler again", "weir errors retry error:3");
  value(retry.app, "ID", "", retry.command.id, any_text, "The failure, as `list` shows it")
      ->required();
  retry.app.add_flag("--repeat-effects", retry.command.repeat_effects,
                     "Even if the handler had sent something before it failed");
}

void add_trace(CommandTree& tree) {
  const auto [app, trace] = tree.add<TraceSaga>(
      tree.root(), "trace", "Print all that has followed from a message's first cause",
      "weir trace command:17\n  weir trace o-7 --dot | dot -Tsvg > saga.svg");
  value(app, "ID", "", trace.id, any_text,
        "A message's place, as in event:17 or event/2:17, or the id of a command or an event")
      ->required();
  values(app, "--stream", "NAME", trace.streams, any_text,
         "Search this stream too, beside the five logs; may be repeated");
  app.add_flag("--dot", trace.dot, "Print a picture, in Graphviz's language");
}

}  // namespace

void add_application_commands(CommandTree& tree) {
  add_request(tree);
  add_errors(tree);
  add_trace(tree);
}

}  // namespace weir::cli
