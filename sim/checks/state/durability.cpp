// Each applied command is in its register's trail, just after what its result names. Nothing that
// was refused, rejected or never sent is there.

#include <algorithm>
#include <set>

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

void check_trail(const Case& run, const RegisterName& target, const std::vector<Token>& trail,
                 Judge& judge) {
  const Attempts none;
  const auto found = run.command_index.by_register.find(target);
  const Attempts& attempts = found == run.command_index.by_register.end() ? none : found->second;
  std::map<Token, const Operation*> sent;
  for (const Attempt& attempt : attempts) sent[attempt.instruction->token] = attempt.operation;

  std::set<std::pair<Token, Token>> writes;
  Token held;
  for (const Token token : trail) {
    const auto may_have_written = [&](const Attempt& attempt) {
      const Instruction& command = *attempt.instruction;
      return command.target == target && command.verb != Verb::raise &&
             (command.verb == Verb::write || command.expected == held) &&
             (attempt.receipt == nullptr || attempt.receipt->applied);
    };
    judge.expect(std::ranges::any_of(run.command_index.possible_runs(token), may_have_written),
                 {sent[token]}, "{} came to hold {} after {}, which no command can have done.",
                 target, token, held);
    writes.emplace(std::exchange(held, token), token);
  }
  for (const Attempt& attempt : attempts) {
    if (attempt.receipt == nullptr || !attempt.receipt->applied) continue;
    const std::optional<Token> before = parse_token(attempt.receipt->result);
    judge.expect(before && writes.contains({*before, attempt.instruction->token}),
                 {attempt.operation}, "The acknowledged write of {} to {} is not there at the end.",
                 attempt.instruction->token, target);
  }
}

}  // namespace

void check_command_durability(const Case& run, Judge& judge) {
  for (const auto& [target, trail] : run.evidence.trails) check_trail(run, target, trail, judge);
}

}  // namespace weir::sim
