#include <fmt/core.h>

#include "cli/commands.h"

namespace weir::cli {
namespace {

/// Settings come from any node, but counts need a leader and the right to consume. So a failure is
/// only a warning, and after a timeout the other queues are not waited for.
std::vector<QueueReport> with_counts(const std::vector<QueueInfo>& queues, Client& client) {
  std::vector<QueueReport> reports;
  bool timed_out = false;
  for (const QueueInfo& queue : queues) {
    QueueReport& report = reports.emplace_back(QueueReport{queue});
    if (timed_out) continue;
    const Result<QueueCounts> counts = client.queue_counts(queue.options.name);
    if (counts) {
      report.counts = *counts;
      continue;
    }
    print_warning(fmt::format("the counts of '{}' are unknown: {}", queue.options.name,
                              counts.error().message));
    timed_out = counts.error().code == ErrorCode::unavailable;
  }
  return reports;
}

}  // namespace

Result<void> run(const CreateQueue& command, const Context& context) {
  return context.client.create_queue(command.options).map([&](const QueueInfo& queue) {
    print(context.format.queue({queue, QueueCounts()}));
  });
}

Result<void> run(const ListQueues& /*command*/, const Context& context) {
  return context.client.queues().map([&](const std::vector<QueueInfo>& queues) {
    print(context.format.queues(with_counts(queues, context.client)));
  });
}

Result<void> run(const DescribeQueue& command, const Context& context) {
  return context.client.queue(command.name).map([&](const QueueInfo& queue) {
    print(context.format.queue(with_counts({queue}, context.client).front()));
  });
}

Result<void> run(const UpdateQueue& command, const Context& context) {
  return report_change(command.name, context.client.update_queue(command.name, command.update),
                       context);
}

Result<void> run(const DeleteQueue& command, const Context& context) {
  return context.client.delete_queue(command.name).map([&] {
    print(context.format.deleted(command.name));
  });
}

Result<void> run(const PeekQueue& command, const Context& context) {
  if (!command.only_parked) {
    const auto next = context.client.peek(command.name, command.count);
    if (!next) return fail(next.error());
    for (const Delivery& message : *next) print(context.format.delivery(message));
  }
  return context.client.peek_parked(command.name, command.count)
      .map([&](const std::vector<Delivery>& letters) {
        for (const Delivery& letter : letters) print(context.format.parked(letter));
      });
}

Result<void> run(const PurgeQueue& command, const Context& context) {
  return context.client.purge(command.name).map([&](std::uint64_t count) {
    print(context.format.purged(command.name, count));
  });
}

}  // namespace weir::cli
