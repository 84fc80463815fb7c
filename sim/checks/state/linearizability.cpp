// Each register's commands and queries fit one order that respects real time. Only their times and
// the program's answers count: neither sequence numbers nor trails are consulted.

#include <set>

#include "sim/checks/checks.h"
#include "sim/checks/state/register_search.h"

namespace weir::sim {
namespace {

using detail::kSearchBudget;

Token token_told(const std::string& answer, const Operation& operation, Judge& judge) {
  const std::optional<Token> token = parse_token(answer);
  judge.expect(token.has_value(), {&operation}, "The program never answers '{}'.", answer);
  return *token;
}

/// What a command with a receipt did, on the assumption that it ran during its own call.
Access access_of(const Attempt& attempt, Judge& judge) {
  const Operation& operation = *attempt.operation;
  const Instruction& command = *attempt.instruction;
  const Token found = token_told(attempt.receipt->result, operation, judge);
  const bool applies = command.verb == Verb::write || command.expected == found;
  judge.expect(attempt.receipt->applied == applies, {&operation},
               "A command that found {} should have been {}.", found,
               applies ? "applied" : "rejected");
  return {&operation, operation.invoked, operation.completed, found,
          applies ? std::optional(command.token) : std::nullopt};
}

std::vector<Access> accesses_of(const CommandIndex& command_index, const Attempts& attempts,
                                Judge& judge) {
  std::vector<Access> accesses;
  std::vector<Access> replays;
  std::set<std::pair<Token, Token>> certain_writes;
  for (const Attempt& attempt : attempts) {
    const Operation& operation = *attempt.operation;
    const Instruction& command = *attempt.instruction;
    if (attempt.refused != nullptr) continue;
    if (command.verb == Verb::raise) {
      judge.expect(attempt.receipt == nullptr || !attempt.receipt->applied, {&operation},
                   "A command that threw was reported as applied.");
    } else if (attempt.receipt == nullptr) {
      const auto finds =
          command.verb == Verb::write ? std::nullopt : std::optional(command.expected);
      accesses.push_back({&operation, operation.invoked, kNever, finds, command.token});
    } else if (Access access = access_of(attempt, judge); attempt.fresh()) {
      if (access.leaves) certain_writes.emplace(*access.finds, command.token);
      accesses.push_back(access);
    } else {
      // It was run by this call's own earlier try, or by any other call with its token.
      access.invoked = command_index.possible_runs(command.token).front().operation->invoked;
      replays.push_back(access);
    }
  }
  for (Access replay : replays) {
    if (replay.leaves && !certain_writes.emplace(*replay.finds, *replay.leaves).second) {
      // Such a write is accounted for, though once the window has passed this may be another.
      const Operation* operation = replay.operation;
      accesses.push_back({operation, operation->invoked, kNever, replay.finds, replay.leaves});
      // Either way the register has held the token by now.
      replay.finds = std::exchange(replay.leaves, std::nullopt);
    }
    accesses.push_back(replay);
  }
  return accesses;
}

}  // namespace

void check_linearizability(const Case& run, Judge& judge) {
  std::map<RegisterName, std::vector<Access>> registers;
  for (const auto& [target, attempts] : run.command_index.by_register) {
    registers[target] = accesses_of(run.command_index, attempts, judge);
  }
  for (const Operation& operation : run.evidence.history) {
    if (const auto* query = operation.answered_as<call::Query>()) {
      registers[query->target].push_back({&operation, operation.invoked, operation.completed,
                                          token_told(query->answer, operation, judge)});
    }
  }
  for (const auto& [target, accesses] : registers) {
    const SearchResult result = search_order(accesses, kSearchBudget);
    judge.expect(
        result.verdict != SearchResult::Verdict::out_of_budget, {result.last_write, result.stuck},
        "No order for the operations on {} was found within {} steps back.", target, kSearchBudget);
    judge.expect(
        result.verdict == SearchResult::Verdict::linearizable, {result.last_write, result.stuck},
        "No order of the operations on {} explains their answers; the longest ends with it "
        "holding {}.",
        target, result.held);
  }
}

}  // namespace weir::sim
