#include "cli/commands.h"

namespace weir::cli {

Result<void> run(const ListErrors& command, const Context& context) {
  return tools::list_failures(command.consumer, command.count, context.client)
      .map([&](const std::vector<FailureReport>& all) { print(context.format.failures(all)); });
}

Result<void> run(const RetryError& command, const Context& context) {
  return tools::retry_failure(command.id, command.repeat_effects, context.client)
      .map([&](const tools::Retried& done) {
        print(context.format.retried(done.failure, done.retry, done.replayed));
      });
}

}  // namespace weir::cli
