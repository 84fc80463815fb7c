#include <fmt/core.h>

#include <utility>

#include "cli/commands.h"
#include "weir/application.h"
#include "weir/connect.h"

namespace weir::cli {
namespace {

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

}  // namespace

Result<void> run(const SendRequest& command, const Context& context) {
  // Bad JSON is named before any node is asked.
  Result<Message> message = tools::message_for(command, 1).and_then([&](const Message&) {
    return context.client.stream(std::string(stream_of(Log::command)))
        .map_error(tools::without_logs)
        .and_then([&](const StreamInfo& log) {
          return tools::message_for(command, log.partitions.size());
        });
  });
  if (!message) return fail(message.error());
  ApplicationBuilder builder;
  builder.options.name = "weir";
  // A handler looks for misspelt fields in what no application has sent.
  builder.options.dispatch_interceptors = {[](Message& sent, const Callback& next) {
    std::erase_if(sent.headers, [](const Header& each) { return each.name == kSourceHeader; });
    next();
  }};
  Result<Application> sender = Application::start(connect(context.options), builder);
  if (!sender) return fail(sender.error());
  const Result<std::string> reply =
      sender->request(std::move(*message), {command.id, context.timeout}).get();
  if (!reply) return fail(explained(reply.error(), command));
  print(context.format.reply(*reply));
  return {};
}

}  // namespace weir::cli
