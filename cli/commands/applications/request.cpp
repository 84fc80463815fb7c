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
    error.message += command.id ? " Repeat it with the same --id and --key."
                                : " Only a command with an --id is safe to repeat.";
    error.message += " For a query, give --query.";
  } else if (error.code == ErrorCode::conflict && command.id) {
    error.message += ". `weir trace` with that id shows the first request and its result.";
  } else if (error.code == ErrorCode::invalid_argument) {
    error.message = "the request was rejected: " + error.message;
  }
  return error;
}

Result<void> check_log(const SendRequest& command, Client& client) {
  const Result<StreamInfo> log = client.stream(std::string(stream_of(Log::command)));
  if (!log && log.error().code == ErrorCode::not_found)
    return fail(ErrorCode::not_found, "no application has started in this namespace yet");
  if (!log) return fail(log.error());
  // The key chooses the partition, and only that partition knows the id.
  if (!command.id || command.key || log->partitions.size() == 1) return {};
  return fail(ErrorCode::invalid_argument,
              "$command has several partitions, so a repeat is known only under the same key: give "
              "--key, or --key '' for a type without a routing_key");
}

}  // namespace

Result<void> run(const SendRequest& command, const Context& context) {
  Result<std::string> payload = compact_object(command.json);
  if (!payload) return fail(payload.error());
  if (Result<void> fits = check_log(command, context.client); !fits) return fits;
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
                  .key = command.key == "" ? std::nullopt : command.key,
                  .headers = {{std::string(kTypeHeader), command.type}}};
  const Result<std::string> reply =
      sender->request(std::move(message), {command.id, context.timeout}).get();
  if (!reply) return fail(explained(reply.error(), command));
  print(context.format.reply(*reply));
  return {};
}

}  // namespace weir::cli
