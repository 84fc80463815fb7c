#include <fmt/core.h>

#include "tools/weir/parser.h"

namespace weir::cli {
namespace {

Result<Header> header(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) {
    return fail(ErrorCode::invalid_argument, fmt::format("'{}' is not NAME=VALUE", text));
  }
  return Header{text.substr(0, equals), text.substr(equals + 1)};
}

Result<Read::Position> position(const std::string& text) {
  if (text == "start") return Read::Edge::start;
  if (text == "end") return Read::Edge::end;
  if (const auto offset = count<std::uint64_t>(text)) return Offset(*offset);
  if (const auto time = parse_time(text)) return *time;
  return fail(
      ErrorCode::invalid_argument,
      fmt::format("'{}' is not start, end, an offset or a time such as 2024-05-01T12:00:00Z",
                  text));
}

void add_stream(CommandTree& tree) {
  CLI::App& stream = tree.family("stream", "Create, list, describe or delete streams",
                                 "weir stream create orders --bind 'orders/#'\n  weir stream list");
  const auto create =
      tree.add<CreateStream>(stream, "create", "Create a stream",
                             "weir stream create orders --bind 'orders/#' --partitions 4");
  StreamOptions& options = create.command.options;
  required_name(create.app, options.name, "The stream");
  values(create.app, "--bind", "FILTER", options.bindings, any_text,
         "Topics to store: + is one level, a final # any number; may be repeated")
      ->required();
  add_partition_flags(create.app, options);
  value(create.app, "--segment-bytes", "SIZE", options.segment_bytes, parse_size,
        "The size of each file of messages")
      ->default_str(format_size(options.segment_bytes));

  tree.add<ListStreams>(stream, "list", "List the streams", "weir stream list --json");
  const auto info = tree.add<DescribeStream>(
      stream, "info", "Show a stream's settings and partitions", "weir stream info orders");
  required_name(info.app, info.command.name, "The stream");
  const auto drop = tree.add<DeleteStream>(stream, "delete", "Delete a stream and its messages",
                                           "weir stream delete orders");
  required_name(drop.app, drop.command.name, "The stream");
}

void add_publish(CommandTree& tree) {
  const auto [app, publish] =
      tree.add<Publish>(tree.root(), "publish", "Publish to the streams bound to a topic",
                        "weir publish orders/eu '{\"total\": 12}' --key shop-1 --id order-7\n"
                        "  seq 1000 | weir publish numbers --lines --json");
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
}

void add_read(CommandTree& tree) {
  const auto [app, read] = tree.add<Read>(tree.root(), "read", "Print a stream's messages",
                                          "weir read orders --json\n"
                                          "  weir read orders --partition 0 --from 100 --count 10\n"
                                          "  weir read orders --from end --follow");
  required_name(app, read.stream, "The stream");
  value(app, "--partition", "P", read.partition, count<std::uint32_t>, "By default all of them");
  value(app, "--from", "start|end|OFFSET|TIME", read.from, position,
        "A time is written as 2024-05-01T12:00:00Z")
      ->default_str("start");
  value(app, "--count", "N", read.count, count<std::uint64_t>, "Stop after this many messages");
  app.add_flag("--follow", read.follow, "Wait for new messages at the end");
}

}  // namespace

void add_stream_commands(CommandTree& tree) {
  add_stream(tree);
  add_publish(tree);
  add_read(tree);
}

}  // namespace weir::cli
