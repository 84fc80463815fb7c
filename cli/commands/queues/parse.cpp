#include <fmt/core.h>

#include "cli/parser.h"

namespace weir::cli {
namespace {

/// What `WorkerOptions::prefetch` and `Client::peek` allow.
constexpr std::uint32_t kMostAtOnce = 10'000;

Result<WhenFull> when_full(const std::string& text) {
  for (const WhenFull policy : {WhenFull::refuse, WhenFull::drop_oldest}) {
    if (text == to_string(policy)) return policy;
  }
  return fail(ErrorCode::invalid_argument, fmt::format("'{}' is not refuse or drop-oldest", text));
}

/// Refuses a blank command, which would succeed and so acknowledge every message unseen.
Result<std::string> shell_command(const std::string& text) {
  if (text.find_first_not_of(" \t\n") != std::string::npos) return text;
  return fail(ErrorCode::invalid_argument, "the command is empty");
}

/// For `QueueOptions` and `QueueUpdate` alike.
void add_queue_flags(CLI::App& app, auto& options) {
  value(app, "--ack-timeout", "DURATION", options.ack_timeout, parse_positive_duration,
        "A message that is not acknowledged in this time is delivered again");
  value(app, "--max-deliveries", "N|none", options.max_deliveries, or_none(count<std::uint32_t>),
        "After this many tries a message goes to the topic $dead/NAME");
  value(app, "--max-messages", "N|none", options.max_messages, or_none(count<std::uint64_t>),
        "The most that the queue holds");
  value(app, "--when-full", "refuse|drop-oldest", options.when_full, when_full,
        "What a publish does at --max-messages");
}

void add_queue_create(CommandTree& tree, CLI::App& queue) {
  const auto [app, create] = tree.add<CreateQueue>(
      queue, "create", "Create a queue",
      "weir queue create jobs --bind 'jobs/#' --ack-timeout 1m --max-deliveries 5\n"
      "  weir queue create failed --bind '$dead/jobs' --max-messages 1000 --when-full drop-oldest");
  QueueOptions& options = create.options;
  required_name(app, options.name, "The queue");
  add_bind_flag(app, options)->required();
  add_queue_flags(app, options);
  app.get_option("--ack-timeout")->default_str(format_duration(options.ack_timeout));
  app.get_option("--when-full")->default_str(std::string(to_string(options.when_full)));
  value(app, "--partitions", "N", options.partitions, count<std::uint32_t, 1>,
        "A message's key chooses one, and the others are spread")
      ->default_str(std::to_string(options.partitions));
  app.add_flag("--ordered", options.ordered,
               "Deliver a message only when the earlier ones of its key are done");
  add_replication_flags(app, options);
  add_segment_flag(app, options);
}

void add_queue(CommandTree& tree) {
  CLI::App& queue = tree.family("queue", "Create, inspect, change, purge or delete queues",
                                "weir queue create jobs --bind 'jobs/#'\n  weir queue info jobs");
  add_queue_create(tree, queue);
  tree.add<ListQueues>(queue, "list", "List the queues", "weir queue list --json");
  tree.add_named<DescribeQueue>(queue, "info", "Show a queue's settings and counts",
                                "weir queue info jobs");

  const auto change = tree.add_update<UpdateQueue>(
      queue, "weir queue update jobs --ack-timeout 5m --max-messages none");
  add_bind_flag(change.app, change.command.update);
  add_queue_flags(change.app, change.command.update);

  tree.add_named<DeleteQueue>(queue, "delete", "Delete a queue and its messages",
                              "weir queue delete jobs");
  const auto peek = tree.add_named<PeekQueue>(
      queue, "peek", "Print the messages that would go out next and the parked ones, and take none",
      "weir queue peek jobs --count 100 --json");
  value(peek.app, "--count", "N", peek.command.count, count<std::uint32_t, 1, kMostAtOnce>,
        "At most this many")
      ->default_str(std::to_string(peek.command.count));
  peek.app.add_flag("--parked", peek.command.only_parked, "Only the dead letters that are parked");
  const auto redrive = tree.add_named<RedriveQueue>(
      queue, "redrive", "Bring the queue's dead letters back, with no tries",
      "weir queue redrive jobs");
  value(redrive.app, "--from", "NAME", redrive.command.from, any_text,
        "The stream or queue that has them, if several do");
  tree.add_named<PurgeQueue>(queue, "purge", "Remove every message that no worker has",
                             "weir queue purge jobs");
}

/// Sets what depends on other flags.
void complete_take(Take& take, const CLI::App& app, Duration timeout) {
  // Whoever sets a timeout for a few messages does not mean to wait for ever.
  if (!take.wait && !take.follow && app.count("--timeout") > 0) take.wait = timeout;
  // Without a delay, a message that always fails would keep `--follow` spinning.
  if (!take.retry_delay) take.retry_delay = std::chrono::seconds(take.follow ? 1 : 0);
  if (!take.no_ack) return;
  if (app.count("--prefetch") == 0) take.prefetch = kMostAtOnce;
  if (take.count > take.prefetch) {
    throw CLI::ValidationError(fmt::format(
        "--no-ack holds all that it takes, so --count cannot be above the prefetch of {}",
        take.prefetch));
  }
}

void add_take(CommandTree& tree) {
  const auto [app, take] =
      tree.add<Take>(tree.root(), "take", "Take messages from a queue, and acknowledge them",
                     "weir take jobs\n"
                     "  weir take jobs --follow --wait 0 > backlog.txt\n"
                     "  weir take jobs --follow --exec ./resize.sh",
                     [&tree](Take& command) {
                       complete_take(command, *tree.root().get_subcommand("take"), tree.timeout());
                     });
  value(app, "QUEUE", "", take.queue, any_text, "The queue")->required();
  CLI::Option* counted =
      value(app, "--count", "N", take.count, count<std::uint64_t>, "Take this many")
          ->default_str(std::to_string(take.count));
  app.add_flag("--follow", take.follow, "Go on taking")->excludes(counted);
  value(app, "--wait", "DURATION|0", take.wait, or_none(parse_positive_duration, "0s"),
        "End when no message has come for this long; with a count, that is a failure");
  value(app, "--prefetch", "N", take.prefetch, count<std::uint32_t, 1, kMostAtOnce>,
        "The most messages held at once; --exec holds one, and a slow pipe few")
      ->default_str(std::to_string(take.prefetch));
  CLI::Option* exec =
      value(app, "--exec", "CMD", take.exec, shell_command,
            "Run this with each payload on standard input; acknowledge only on status 0");
  value(app, "--retry-delay", "DURATION|0", take.retry_delay,
        or_none(parse_positive_duration, "0s"),
        "Before a message whose command failed goes out again; 1s with --follow, else 0")
      ->needs(exec);
  app.add_flag("--no-ack", take.no_ack, "Give the messages back at the end")->excludes(exec);
}

}  // namespace

void add_queue_commands(CommandTree& tree) {
  add_queue(tree);
  add_take(tree);
}

}  // namespace weir::cli
