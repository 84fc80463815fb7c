#include <fmt/core.h>

#include "cli/parser.h"

namespace weir::cli {
namespace {

Result<Header> header(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) {
    return fail(ErrorCode::invalid_argument, fmt::format("'{}' is not NAME=VALUE", text));
  }
  return Header{text.substr(0, equals), text.substr(equals + 1)};
}

void add_publish(CommandTree& tree) {
  const auto [app, publish] = tree.add<Publish>(
      tree.root(), "publish", "Publish to a topic's streams, queues and subscribers",
      "weir publish orders/eu '{\"total\": 12}' --key shop-1 --id order-7\n"
      "  seq 1000 | weir publish numbers --lines --json\n"
      "  weir publish reminders/ana 'call back' --delay 2h --id call-17",
      [](Publish& command) {
        if (command.type)
          command.message.headers.push_back({std::string(kTypeHeader), command.type});
      });
  Message& message = publish.message;
  value(app, "TOPIC", "", message.topic, any_text, "Levels separated by /")->required();
  CLI::Option* payload = value(app, "PAYLOAD", "", message.payload, any_text, "The message");
  CLI::Option* file = value(app, "--file", "FILE", publish.file, any_text,
                            "Take the payload from a file, or standard input for -")
                          ->excludes(payload);
  app.add_flag("--lines", publish.lines, "Send each line of standard input as a message")
      ->excludes(payload, file);
  value(app, "--key", "KEY", message.key, any_text, "Chooses the partition");
  value(app, "--id", "ID", message.id, any_text,
        "A repeat with this id is stored once; with --lines, line N has ID:N");
  values(app, "--header", "NAME=VALUE", message.headers, header, "May be repeated");
  value(app, "--type", "TYPE", publish.type, any_text, "For handlers: the payload's type name");
  add_timer_flags(app, publish.timer);
}

void add_subscribe(CommandTree& tree) {
  const auto [app, subscribe] =
      tree.add<Subscribe>(tree.root(), "subscribe", "Print messages as they are published",
                          "weir subscribe 'sensors/+/heat' 'alarms/#' --json\n"
                          "  weir subscribe 'clicks/#' --share counters");
  // CLI11 would split the filter "[a,b]" in two if the option allowed extra arguments. So the
  // option is given a maximum count beyond what a node allows, which CLI11 does not insist on.
  constexpr int kBeyondTheLimit = 1 << 20;
  values(app, "FILTER", "", subscribe.options.filters, any_text,
         "+ is one level, a final # any number")
      ->expected(kBeyondTheLimit, -1)
      ->allow_extra_args(false)
      ->required();
  value(app, "--share", "GROUP", subscribe.options.share, any_text,
        "Each message goes to just one of the group's subscribers");
  value(app, "--count", "N", subscribe.count, count<std::uint64_t>,
        "Stop after this many messages");
}

void add_bench(CommandTree& tree) {
  const auto check = [](const Bench& bench) {
    constexpr std::uint64_t kMaxBytesInFlight = std::uint64_t{4} << 30U;
    const traffic::Shape& shape = bench.shape;
    if (shape.size <= kMaxBytesInFlight / (shape.clients * shape.in_flight)) return;
    throw CLI::ValidationError("--size", "--clients times --in-flight times that is over 4GiB");
  };
  const auto [app, bench] = tree.add<Bench>(
      tree.root(), "bench", "Measure the rate and latency of publishes to a topic",
      "weir stream create trial --bind trial\n  weir bench trial --clients 50 --in-flight 16",
      check);
  traffic::Shape& shape = bench.shape;
  value(app, "TOPIC", "", bench.topic, any_text, "What is bound to it keeps the messages")
      ->required();
  value(app, "--size", "SIZE", shape.size, parse_size, "Of each payload")
      ->default_str(std::to_string(shape.size));
  value(app, "--clients", "N", shape.clients, count<std::size_t, 1, 10'000>,
        "Each has its own connections")
      ->default_str(std::to_string(shape.clients));
  value(app, "--in-flight", "N", shape.in_flight, count<std::size_t, 1, 100'000>, "For each client")
      ->default_str(std::to_string(shape.in_flight));
  value(app, "--messages", "N", shape.messages, count<std::uint64_t, 1, 1'000'000'000'000>,
        "In all")
      ->default_str(std::to_string(shape.messages));
}

template <class T>
void add_binding(CommandTree& tree, const std::string& name, const std::string& help) {
  const auto [app, command] =
      tree.add<T>(tree.root(), name, help, fmt::format("weir {} orders 'returns/#'", name));
  required_name(app, command.name, "The stream or queue");
  value(app, "FILTER", "", command.filter, any_text, "+ is one level, a final # any number")
      ->required();
}

}  // namespace

void add_topic_commands(CommandTree& tree) {
  add_publish(tree);
  add_subscribe(tree);
  add_bench(tree);
  add_binding<Bind>(tree, "bind", "Add a filter to a stream or a queue");
  add_binding<Unbind>(tree, "unbind", "Remove a filter from a stream or a queue");
}

}  // namespace weir::cli
