#include <fmt/format.h>

#include <cstdlib>
#include <limits>

#include "cli/commands.h"
#include "real/interruption.h"

namespace weir::cli {
namespace {

constexpr Duration kSignalCheckInterval = std::chrono::milliseconds(100);

Result<Subscription> open_subscription(const SubscribeOptions& options, Client& client,
                                       const real::Interruption& interruption) {
  // This may block for the whole timeout, and all that was received has been flushed.
  const std::stop_callback leave(interruption.token(), [] { std::_Exit(EXIT_SUCCESS); });
  Result<Subscription> subscription = client.subscribe(options);
  if (!subscription) return subscription;
  warn_of_nodes(subscription->behind(), "the subscription, which may miss what is published there");
  print_notice(fmt::format("subscribed to {}", fmt::join(options.filters, " ")));
  return subscription;
}

}  // namespace

Result<void> run(const Subscribe& command, const Context& context) {
  const real::Interruption interruption;
  std::uint64_t wanted = command.count.value_or(std::numeric_limits<std::uint64_t>::max());
  Result<Subscription> subscription =
      open_subscription(command.options, context.client, interruption);
  while (subscription && wanted > 0 && !interruption.requested()) {
    const Result<std::vector<Message>> messages = subscription->receive(kSignalCheckInterval).get();
    if (!messages) {
      if (messages.error().code != ErrorCode::unavailable) return fail(messages.error());
      print_warning(messages.error().message + "; subscribing again, and messages may be missed");
      subscription = open_subscription(command.options, context.client, interruption);
      continue;
    }
    for (const Message& message : *messages) {
      print(context.format.live_message(message));
      if (--wanted == 0) break;
    }
    if (Result<void> flushed = flush_output(); !flushed) return flushed;
  }
  if (!subscription) return fail(subscription.error());
  return {};
}

}  // namespace weir::cli
