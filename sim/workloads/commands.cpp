#include "sim/workloads/commands.h"

#include <fmt/format.h>

#include <array>
#include <map>
#include <utility>

#include "sim/workloads/pace.h"
#include "sim/workloads/registers.h"

namespace weir::sim {
namespace {

/// A task that works on states. The object lives outside the client's process, and goes on after a
/// crash.
class StateWorker {
 public:
  StateWorker(Stage& stage, const TaskPlan& task)
      : stage_(stage), task_(task), pace_(stage, task), old_fashioned_(pace_.rng.percent(50)) {}

  void operator()(Session& session) {
    registers_ = registers_of(stage_, session.namespace_name());
    while (!registers_.empty() && pace_.next_round(session)) {
      if (task_.workload == Workload::execute) {
        pipeline(session, [&] { return begin_new(session); });
      } else if (task_.workload == Workload::query) {
        query(session);
      } else if (!stage_.identified_commands.empty()) {
        pipeline(session, [&] { return begin_again(session); });
      }
    }
  }

 private:
  void pipeline(Session& session, auto&& begin) {
    pace_.pipeline(session, begin, [&](Session::PendingCommand& pending) {
      const Execution execution = session.finish(pending);
      const auto* receipt = std::get_if<Receipt>(&execution);
      if (receipt != nullptr && !receipt->applied) {
        hear(instruction_of(*pending.operation).target, receipt->result);
      }
    });
  }

  static const Instruction& instruction_of(const Operation& operation) {
    return std::get<call::Execute>(operation.call).instruction;
  }

  void hear(const RegisterName& target, std::string_view answer) {
    if (const std::optional<Token> token = parse_token(answer)) stage_.rumours[target] = *token;
  }

  /// Half the tasks stay with version 1 until it is retired, and even then try it now and again.
  std::uint32_t version_for(const RegisterName& target) {
    const bool stays = !stage_.states.at(target.state).retired || pace_.rng.percent(10);
    return old_fashioned_ && stays ? 1 : newest_version(stage_, target);
  }

  Session::PendingCommand begin_new(Session& session) {
    Rng& rng = pace_.rng;
    Instruction command{.target = rng.pick(registers_), .token = Token(++stage_.tokens)};
    command.version = version_for(command.target);
    command.keyed = !rng.percent(6);
    if (rng.percent(4)) {
      command.verb = Verb::raise;
    } else {
      const Token rumour = std::exchange(stage_.rumours[command.target], command.token);
      if (rng.percent(40)) {
        command.verb = Verb::compare_and_set;
        command.expected = rumour;
      }
    }
    if (!rng.percent(task_.id_percent)) {
      if (rng.percent(10)) command.version = 0;
      return session.execute(std::move(command));
    }
    // The id comes from the token, not from the size of `identified_commands`, which grows only
    // after `execute` has perhaps blocked.
    command.id = fmt::format("id{}", command.token.value);
    Session::PendingCommand pending = session.execute(std::move(command));
    stage_.identified_commands.push_back(pending.operation);
    return pending;
  }

  Session::PendingCommand begin_again(Session& session) {
    Instruction command = instruction_of(pace_.pick_earlier(stage_.identified_commands));
    if (pace_.rng.percent(task_.conflict_percent)) command.token = Token(++stage_.tokens);
    return session.execute(std::move(command));
  }

  /// Goes on after the task's last page of that state, if more was to follow.
  void list_keys(Session& session, const std::string& state) {
    constexpr std::array kPrefixes{"", "", "k", "k1"};
    constexpr std::array kLimits{1U, 2U, 5U, 1000U};
    KeyRange& range = ranges_[state];
    if (range.from.empty()) range.prefix = pace_.rng.pick(kPrefixes);
    range.limit = pace_.rng.pick(kLimits);
    if (const Result<KeyPage> page = session.keys(state, range))
      range.from = page->next.value_or("");
  }

  void query(Session& session) {
    Rng& rng = pace_.rng;
    if (task_.list_percent > 0 && rng.percent(task_.list_percent)) {
      const std::string& state = rng.pick(registers_).state;
      if (stage_.states.at(state).plan->options.program == scenarios::kRegisters) {
        return list_keys(session, state);
      }
    }
    if (!stage_.identified_commands.empty() && rng.percent(20)) {
      const Instruction& command = instruction_of(pace_.pick_earlier(stage_.identified_commands));
      session.command_receipt(command.target, command.id.value());
      return;
    }
    const RegisterName& target = rng.pick(registers_);
    const std::uint32_t version = rng.percent(10) ? 0 : version_for(target);
    const Result<std::string> answer = session.read(target, version, !rng.percent(6));
    if (answer) hear(target, *answer);
  }

  Stage& stage_;
  const TaskPlan& task_;
  Pace pace_;
  bool old_fashioned_;
  std::vector<RegisterName> registers_;
  std::map<std::string, KeyRange> ranges_;
};

}  // namespace

Application::Job state_task(Stage& stage, const TaskPlan& task) { return StateWorker(stage, task); }

std::vector<RegisterName> registers_of(const Stage& stage, const std::string& namespace_name) {
  std::vector<RegisterName> names;
  if (namespace_name != kStateNamespace) return names;
  for (const auto& [name, state] : stage.states) {
    for (std::uint32_t key = 0; key < state.plan->keys; ++key) {
      names.push_back({name, fmt::format("k{}", key)});
    }
  }
  return names;
}

std::uint32_t newest_version(const Stage& stage, const RegisterName& target) {
  return stage.states.at(target.state).upgraded ? 2 : 1;
}

}  // namespace weir::sim
