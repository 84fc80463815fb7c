#include "cli/commands.h"
#include "core/client/tools/redrive.h"

namespace weir::cli {
Result<void> run(const CreateQueue& command, const Context& context) {
  return context.client.create_queue(command.options).map([&](const QueueInfo& queue) {
    print(context.format.queue({queue, QueueCounts()}));
  });
}

Result<void> run(const ListQueues& /*command*/, const Context& context) {
  return context.client.queues().map([&](const std::vector<QueueInfo>& queues) {
    print(context.format.queues(tools::with_counts(queues, context.client, print_warning)));
  });
}

Result<void> run(const DescribeQueue& command, const Context& context) {
  return context.client.queue(command.name).map([&](const QueueInfo& queue) {
    print(context.format.queue(tools::with_counts({queue}, context.client, print_warning).front()));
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

Result<void> run(const RedriveQueue& command, const Context& context) {
  return tools::redrive(command.name, command.from, context.client, print_warning)
      .map([&](std::uint64_t count) { print(context.format.redriven(command.name, count)); });
}

}  // namespace weir::cli
