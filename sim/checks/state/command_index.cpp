#include "sim/checks/state/command_index.h"

namespace weir::sim {

CommandIndex::CommandIndex(const History& history) {
  for (const Operation& operation : history) {
    const auto* execute = std::get_if<call::Execute>(&operation.call);
    if (execute == nullptr) continue;
    const Instruction& command = execute->instruction;
    const Attempt attempt{&operation, &command, std::get_if<Receipt>(&execute->answer),
                          std::get_if<Refused>(&execute->answer)};
    by_register[command.target].push_back(attempt);
    if (attempt.refused != nullptr) continue;
    by_token_[command.token].push_back(attempt);
    if (command.id) by_id[{command.target, *command.id}].push_back(attempt);
    if (attempt.receipt != nullptr) {
      by_partition[{command.target.state, attempt.receipt->partition}].push_back(attempt);
    }
  }
}

const Attempts& CommandIndex::possible_runs(Token token) const {
  const auto found = by_token_.find(token);
  return found == by_token_.end() ? none_ : found->second;
}

}  // namespace weir::sim
