#include <fmt/core.h>

#include <map>

#include "cli/commands.h"

namespace weir::cli {
namespace {

/// Sorted by name.
Result<std::vector<ConsumerReport>> consumers_of(const std::string& stream, Client& client) {
  return client.consumers(stream).map([&](const std::vector<ConsumerInfo>& infos) {
    std::map<std::string, std::vector<ConsumerInfo>> named;
    for (const ConsumerInfo& info : infos) named[info.name].push_back(info);
    std::vector<ConsumerReport> reports;
    for (auto& [name, partitions] : named) reports.push_back({stream, name, std::move(partitions)});
    return reports;
  });
}

Result<void> show_consumer(const NamedConsumer& consumer, const Context& context) {
  const auto all = consumers_of(consumer.stream, context.client);
  if (!all) return fail(all.error());
  const auto found = std::ranges::find(*all, consumer.name, &ConsumerReport::name);
  if (found == all->end()) {
    return fail(ErrorCode::not_found,
                fmt::format("'{}' has no consumer '{}'", consumer.stream, consumer.name));
  }
  print(context.format.consumer(*found));
  return {};
}

}  // namespace

Result<void> run(const ListConsumers& command, const Context& context) {
  const auto show = [&](const std::vector<ConsumerReport>& reports) {
    print(context.format.consumers(reports));
  };
  if (command.stream) return consumers_of(*command.stream, context.client).map(show);
  const Result<std::vector<StreamInfo>> streams = context.client.streams();
  if (!streams) return fail(streams.error());
  std::vector<ConsumerReport> all;
  for (const StreamInfo& stream : *streams) {
    const auto some = consumers_of(stream.options.name, context.client);
    // A user need not have the right to read every stream.
    if (!some && some.error().code == ErrorCode::denied) continue;
    if (!some) return fail(some.error());
    all.insert(all.end(), some->begin(), some->end());
  }
  show(all);
  return {};
}

Result<void> run(const DescribeConsumer& command, const Context& context) {
  return show_consumer(command, context);
}

Result<void> run(const ResetConsumer& command, const Context& context) {
  return context.client.reset_consumer(command.stream, command.name, command.to, command.partition)
      .and_then([&] {
        print_warning(
            "a new generation has begun: the effects of messages that are handled again "
            "will happen again");
        return show_consumer(command, context);
      });
}

Result<void> run(const DeleteConsumer& command, const Context& context) {
  return context.client.delete_consumer(command.stream, command.name).map([&] {
    print(context.format.deleted(command.name));
  });
}

}  // namespace weir::cli
