#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <utility>

#include "cli/commands.h"
#include "weir/application.h"
#include "weir/connect.h"

namespace weir::cli {
namespace {

/// Without blanks, as an application writes it, so that either can repeat the other's request.
Result<std::string> compact_object(const std::string& text) {
  const Result<detail::JsonValue> parsed = detail::parse_json(text);
  if (!parsed) return fail(parsed.error());
  if (parsed->kind == detail::JsonValue::Kind::object)
    return nlohmann::ordered_json::parse(text).dump();
  return fail(ErrorCode::invalid_argument, R"(the JSON must be an object, such as {"item":"tea"})");
}

Error explained(Error error, const SendRequest& command) {
  if (error.code == ErrorCode::unknown_outcome) {
    error.message += fmt::format(". Is a handler of the {} {} running?",
                                 command.query ? "query" : "command", command.type);
    if (command.query) return error;
    error.message += command.id ? " Repeat it with the same --id."
                                : " Only a command with an --id is safe to repeat.";
    error.message += " For a query, give --query.";
  } else if (error.code == ErrorCode::invalid_argument) {
    error.message = "the request was rejected: " + error.message;
  }
  return error;
}

}  // namespace

Result<void> run(const SendRequest& command, const Context& context) {
  Result<std::string> payload = compact_object(command.json);
  if (!payload) return fail(payload.error());
  ApplicationBuilder builder;
  builder.options.name = "weir";
  // A handler looks for misspelt fields in what no application has sent.
  builder.options.dispatch_interceptors = {[](Message& message, const Callback& next) {
    std::erase_if(message.headers, [](const Header& each) { return each.name == kSourceHeader; });
    next();
  }};
  Result<Application> sender = Application::start(connect(context.options), builder);
  if (!sender) return fail(sender.error());
  Message message{.topic = std::string(stream_of(command.query ? Log::query : Log::command)),
                  .payload = std::move(*payload),
                  .key = command.key,
                  .headers = {{std::string(kTypeHeader), command.type}}};
  const Result<std::string> reply =
      sender->request(std::move(message), {command.id, context.timeout}).get();
  if (!reply) return fail(explained(reply.error(), command));
  print(context.format.reply(*reply));
  return {};
}

}  // namespace weir::cli
