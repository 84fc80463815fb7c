#include <fmt/core.h>

#include "cli/parser.h"
#include "core/client/tools/places.h"

namespace weir::cli {
namespace {

/// For `StreamOptions` and `StreamUpdate` alike.
void add_retention_flags(CLI::App& app, auto& options) {
  value(app, "--retention", "DURATION|none", options.retention, or_none(parse_positive_duration),
        "Remove messages that are older than this");
  value(app, "--max-bytes", "SIZE|none", options.max_bytes, or_none(parse_size),
        "Remove the oldest messages beyond this size, which the partitions share equally");
}

void add_stream(CommandTree& tree) {
  CLI::App& stream = tree.family("stream", "Create, inspect, change or delete streams",
                                 "weir stream create orders --bind 'orders/#'\n  weir stream list");
  const auto create = tree.add<CreateStream>(
      stream, "create", "Create a stream",
      "weir stream create orders --bind 'orders/#' --partitions 4\n"
      "  weir stream create logs --bind 'logs/#' --retention 7d --max-bytes 1GiB");
  StreamOptions& options = create.command.options;
  required_name(create.app, options.name, "The stream");
  add_bind_flag(create.app, options)->required();
  add_partitions_flag(create.app, options);
  add_retention_flags(create.app, options);
  add_replication_flags(create.app, options);
  add_segment_flag(create.app, options);

  tree.add<ListStreams>(stream, "list", "List the streams", "weir stream list --json");
  tree.add_named<DescribeStream>(stream, "info", "Show a stream's settings, partitions and offsets",
                                 "weir stream info orders");
  const auto change = tree.add_update<UpdateStream>(
      stream, "weir stream update orders --retention 30d --max-bytes none");
  add_bind_flag(change.app, change.command.update);
  add_retention_flags(change.app, change.command.update);
  value(change.app, "--partitions", "N", change.command.update.partitions, count<std::uint32_t, 1>,
        "Add partitions until there are this many");
  const auto trim =
      tree.add_named<TrimStream>(stream, "trim", "Delete a stream's oldest messages",
                                 "weir stream trim orders --before 2024-05-01\n"
                                 "  weir stream trim orders --partition 0 --before 1000");
  value(trim.app, "--before", "end|OFFSET|TIME", trim.command.before, tools::parse_position,
        "The first message to keep")
      ->required();
  value(trim.app, "--partition", "P", trim.command.partition, count<std::uint32_t>,
        "By default all of them; needed with an offset if there are several");
  tree.add_named<DeleteStream>(stream, "delete", "Delete a stream and its messages",
                               "weir stream delete orders");
}

void add_read(CommandTree& tree) {
  const auto [app, read] = tree.add<Read>(tree.root(), "read", "Print a stream's messages",
                                          "weir read orders --json\n"
                                          "  weir read orders --partition 0 --from 100 --count 10\n"
                                          "  weir read orders --from end --follow\n"
                                          "  weir read orders --consumer audit --count 100");
  required_name(app, read.stream, "The stream");
  value(app, "--partition", "P", read.partition, count<std::uint32_t>, "By default all of them");
  value(app, "--from", "start|end|OFFSET|TIME", read.from, tools::parse_position,
        "A time is written as 2024-05-01T12:00:00Z")
      ->default_str("start");
  value(app, "--count", "N", read.count, count<std::uint64_t>, "Stop after this many messages");
  app.add_flag("--follow", read.follow, "Wait for new messages at the end");
  value(app, "--consumer", "NAME", read.consumer, any_text,
        "Go on from this consumer's position, and store it; --from applies if it is new");
}

template <class T>
CommandTree::Added<T> add_for_consumer(CommandTree& tree, CLI::App& family, const std::string& name,
                                       const std::string& help, const std::string& examples) {
  const auto added = tree.add<T>(family, name, help, examples);
  value(added.app, "STREAM", "", added.command.stream, any_text, "Its stream")->required();
  required_name(added.app, added.command.name, "The consumer");
  return added;
}

void add_consumer(CommandTree& tree) {
  CLI::App& family = tree.family("consumer", "Inspect, reset or delete the consumers of streams",
                                 "weir consumer list\n  weir consumer info '$event' shop_Billing");
  const auto list =
      tree.add<ListConsumers>(family, "list", "List the consumers, with their lag",
                              "weir consumer list\n  weir consumer list orders --json");
  value(list.app, "STREAM", "", list.command.stream, any_text, "By default all of them");
  add_for_consumer<DescribeConsumer>(tree, family, "info",
                                     "Show a consumer's positions, lag and claims",
                                     "weir consumer info orders audit");
  const auto [app, reset] = add_for_consumer<ResetConsumer>(
      tree, family, "reset", "Move a consumer's positions; its handlers' effects will happen again",
      "weir consumer reset orders audit --to start\n"
      "  weir consumer reset '$event' shop_Billing --to 2024-05-01");
  value(app, "--to", "start|end|OFFSET|TIME", reset.to, tools::parse_position,
        "The next message to handle")
      ->required();
  value(app, "--partition", "P", reset.partition, count<std::uint32_t>, "By default all of them");
  add_for_consumer<DeleteConsumer>(tree, family, "delete", "Delete a consumer that has no trackers",
                                   "weir consumer delete orders audit");
}

}  // namespace

void add_stream_commands(CommandTree& tree) {
  add_stream(tree);
  add_read(tree);
  add_consumer(tree);
}

}  // namespace weir::cli
