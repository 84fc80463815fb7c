// A command runs at most once, and so does an id, unless a receipt window has passed. All the
// receipts of one run agree.

#include <algorithm>

#include "sim/checks/checks.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

bool same_run(const Receipt& one, const Receipt& other) {
  return one.applied == other.applied && one.result == other.result && one.epoch == other.epoch &&
         one.partition == other.partition && one.sequence == other.sequence;
}

void check_runs_per_call(const Case& run, Judge& judge) {
  for (const auto& [target, trail] : run.evidence.trails) {
    std::map<Token, std::size_t> counts;
    for (const Token token : trail) {
      const Attempts& attempts = run.command_index.possible_runs(token);
      // Calls that share a receipt, and calls that were rejected, account for no further write.
      std::map<std::uint64_t, const Operation*> applied;
      std::size_t unknown = 0;
      for (const Attempt& attempt : attempts) {
        if (attempt.receipt == nullptr) {
          ++unknown;
        } else if (attempt.receipt->applied) {
          applied.try_emplace(attempt.receipt->sequence, attempt.operation);
        }
      }
      const std::size_t count = ++counts[token];
      judge.expect(count <= applied.size() + unknown,
                   {attempts.empty() ? nullptr : attempts.back().operation},
                   "{} took the write of {} {} times, more than its calls account for.", target,
                   token, count);
    }
  }
}

void check_receipts_of(const Attempts& attempts, Judge& judge) {
  std::map<std::uint64_t, const Attempt*> known;
  std::map<std::uint64_t, const Operation*> originals;
  for (const Attempt& attempt : attempts) {
    const std::uint64_t sequence = attempt.receipt->sequence;
    const Attempt& first = *known.try_emplace(sequence, &attempt).first->second;
    judge.expect(same_run(*first.receipt, *attempt.receipt) &&
                     first.instruction->token == attempt.instruction->token,
                 {first.operation, attempt.operation}, "Two receipts for sequence {} differ.",
                 sequence);
    if (!attempt.fresh()) continue;
    const auto [original, added] = originals.try_emplace(sequence, attempt.operation);
    judge.expect(added, {original->second, attempt.operation},
                 "Two commands were each told that they first ran as sequence {}.", sequence);
  }
}

class IdCheck {
 public:
  IdCheck(const Case& run, const RegisterName& target, const std::string& id, Judge& judge)
      : id_(id),
        judge_(judge),
        window_(run.evidence.shortest_memory(run.evidence.states.at(target.state).receipt_window)) {
    const auto found = run.command_index.by_id.find({target, id});
    if (found != run.command_index.by_id.end()) attempts_ = found->second;
    for (const Attempt& attempt : attempts_) {
      if (attempt.receipt == nullptr) continue;
      const Duration first_call = run.command_index.possible_runs(attempt.instruction->token)
                                      .front()
                                      .operation->invoked.time;
      Run& known =
          runs_.try_emplace(attempt.receipt->sequence, Run{attempt, first_call}).first->second;
      if (attempt.fresh()) known.earliest = attempt.operation->invoked.time;
      if (attempt.operation->completed < known.seen.operation->completed) known.seen = attempt;
    }
  }

  void check_windows() {
    const Run* before = nullptr;
    for (auto& [sequence, next] : runs_) {
      if (before != nullptr) {
        judge_.expect(window_ != kForEver, {before->seen.operation, next.seen.operation},
                      "Id {} ran twice in a state that has no receipt window.", id_);
        next.earliest = std::max(next.earliest, before->earliest + window_);
        judge_.expect(next.earliest <= next.seen.operation->completed.time,
                      {before->seen.operation, next.seen.operation},
                      "Id {} ran twice within its receipt window of {}.", id_,
                      format_duration(window_));
      }
      before = &next;
    }
  }

  /// Without a window, this also judges the calls that got no receipt.
  void check_trail(const std::vector<Token>& trail) {
    if (window_ != kForEver) return;
    const auto writes = std::ranges::count_if(trail, [this](Token token) {
      return std::ranges::any_of(attempts_, [token](const Attempt& attempt) {
        return attempt.instruction->token == token;
      });
    });
    judge_.expect(writes <= 1, {attempts_.front().operation, attempts_.back().operation},
                  "Id {} wrote {} times in a state that has no receipt window.", id_, writes);
  }

  void check_conflict(const Attempt& refused) {
    const auto differs = [&](const Attempt& other) {
      return other.instruction->token != refused.instruction->token &&
             other.operation->invoked < refused.operation->completed;
    };
    judge_.expect(std::ranges::any_of(attempts_, differs), {refused.operation},
                  "A command was refused as a conflict, but id {} had no other data.", id_);
  }

  void check_look_up(const Operation& operation, const std::optional<Receipt>& answer) {
    if (!answer) {
      for (const auto& [sequence, known] : runs_) {
        if (operation.invoked < known.seen.operation->completed) continue;
        judge_.expect(operation.completed.time >= known.earliest + window_,
                      {known.seen.operation, &operation},
                      "Id {} was forgotten, though no receipt window had passed.", id_);
      }
    } else if (const auto known = runs_.find(answer->sequence); known != runs_.end()) {
      judge_.expect(same_run(*known->second.seen.receipt, *answer),
                    {known->second.seen.operation, &operation},
                    "Two receipts for sequence {} differ.", answer->sequence);
    } else {
      const auto in_doubt = [](const Attempt& attempt) { return attempt.receipt == nullptr; };
      judge_.expect(std::ranges::any_of(attempts_, in_doubt), {&operation},
                    "Id {} has a receipt that none of its commands can have got.", id_);
    }
  }

 private:
  struct Run {
    /// The first attempt to learn of it.
    Attempt seen;
    /// It cannot have happened before this.
    Duration earliest;
  };

  const std::string& id_;
  Judge& judge_;
  /// The shortest true time for which the id is remembered.
  Duration window_;
  Attempts attempts_;
  std::map<std::uint64_t, Run> runs_;
};

}  // namespace

void check_command_exactly_once(const Case& run, Judge& judge) {
  check_runs_per_call(run, judge);
  for (const auto& [partition, attempts] : run.command_index.by_partition) {
    check_receipts_of(attempts, judge);
  }
  for (const auto& [name, attempts] : run.command_index.by_id) {
    if (attempts.size() < 2) continue;
    IdCheck check(run, name.first, name.second, judge);
    check.check_windows();
    const auto trail = run.evidence.trails.find(name.first);
    if (trail != run.evidence.trails.end()) check.check_trail(trail->second);
  }
  for (const auto& [target, attempts] : run.command_index.by_register) {
    for (const Attempt& attempt : attempts) {
      if (attempt.refused == nullptr || attempt.refused->error.code != ErrorCode::conflict)
        continue;
      const std::string id = attempt.instruction->id.value_or("");
      IdCheck(run, target, id, judge).check_conflict(attempt);
    }
  }
  for (const Operation& operation : run.evidence.history) {
    if (const auto* look_up = operation.answered_as<call::CommandReceipt>()) {
      IdCheck(run, look_up->target, look_up->id, judge).check_look_up(operation, look_up->answer);
    }
  }
}

}  // namespace weir::sim
