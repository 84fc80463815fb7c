#include <fmt/core.h>

#include "cli/commands.h"
#include "core/wire/state.h"

namespace weir::cli {

Result<void> run(const CreateState& command, const Context& context) {
  return context.client.create_state(command.options).map([&](const StateInfo& state) {
    print(context.format.state(state));
  });
}

Result<void> run(const ListStates& /*command*/, const Context& context) {
  return context.client.states().map(
      [&](const std::vector<StateInfo>& states) { print(context.format.states(states)); });
}

Result<void> run(const DescribeState& command, const Context& context) {
  return context.client.state(command.name).map([&](const StateInfo& state) {
    print(context.format.state(state));
  });
}

Result<void> run(const ListStateKeys& command, const Context& context) {
  for (std::optional<std::string> from = ""; from;) {
    const Result<KeyPage> page =
        context.client.state_keys(command.name, {command.prefix, *from, wire::kMaxKeysInAPage});
    if (!page) return fail(page.error());
    for (const std::string& key : page->keys) print(context.format.key(key));
    if (Result<void> flushed = flush_output(); !flushed) return flushed;
    from = page->next;
  }
  return {};
}

Result<void> run(const UpdateState& command, const Context& context) {
  return report_change(command.name, context.client.update_state(command.name, command.update),
                       context);
}

Result<void> run(const DeleteState& command, const Context& context) {
  return context.client.delete_state(command.name).map([&] {
    print(context.format.deleted(command.name));
  });
}

Result<void> run(const UpgradeState& command, const Context& context) {
  const Result<void> changed = command.version
                                   ? context.client.upgrade_state(command.name, *command.version)
                                   : context.client.retire_previous_version(command.name);
  return changed.and_then([&] { return run(DescribeState{command.name}, context); });
}

Result<void> run(const Execute& command, const Context& context) {
  const Execution execution = context.client.execute(command.request).get();
  if (const auto* refused = std::get_if<Refused>(&execution)) return fail(refused->error);
  if (const auto* unknown = std::get_if<Unknown>(&execution)) {
    return fail(
        ErrorCode::unknown_outcome,
        fmt::format("the command may or may not have been applied: {}; {}", unknown->cause.message,
                    command.request.id ? "repeat it with the same --id"
                                       : "only a command with an --id is safe to repeat"));
  }
  const auto& receipt = std::get<Receipt>(execution);
  print(context.format.receipt(receipt));
  if (receipt.applied) return {};
  return fail(ErrorCode::invalid_argument, "the command was rejected: " + receipt.result);
}

Result<void> run(const Query& command, const Context& context) {
  return context.client.query(command.request).get().map([](const std::string& answer) {
    print(answer + '\n');
  });
}

}  // namespace weir::cli
