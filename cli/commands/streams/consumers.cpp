#include "cli/commands.h"

namespace weir::cli {
namespace {

Result<void> show_consumer(const NamedConsumer& consumer, const Context& context) {
  return tools::find_consumer(consumer.stream, consumer.name, context.client)
      .map([&](const ConsumerReport& found) { print(context.format.consumer(found)); });
}

}  // namespace

Result<void> run(const ListConsumers& command, const Context& context) {
  return tools::consumers_of(command.stream, context.client)
      .map([&](const std::vector<ConsumerReport>& all) { print(context.format.consumers(all)); });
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
