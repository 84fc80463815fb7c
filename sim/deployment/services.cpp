// What a deployment's own code may ask of the run that it is in.

#include "sim/deployment/services.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "sim/faults/faults.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

/// How long a caller waits for a reply that is lost.
constexpr Duration kCallersTimeout = 1s;

thread_local Stage* running = nullptr;

Process& running_process(Stage& stage) {
  const auto runs = [](const Process* process) {
    return process != nullptr && process->running_task() != nullptr;
  };
  for (const Application* each : stage.applications()) {
    if (runs(each->process())) return *each->process();
  }
  for (const ProgramHost& each : stage.programs) {
    if (runs(each.process())) return *each.process();
  }
  throw std::logic_error("a fake was called, or a log was read, by no task of the run");
}

/// One call of a fake, by the running task.
class OutsideCall {
 public:
  OutsideCall(Stage& stage, const std::string& service, const std::string& what)
      : stage_(stage),
        rng_(stage.world.rng(service, ++stage.rollout.calls)),
        record_{.service = service, .what = what} {
    process_ = &running_process(stage);
    record_.instance = process_->host().name();
    const auto errand = stage.rollout.errands.find(process_->running_task());
    if (errand == stage.rollout.errands.end()) return;
    record_.instance = errand->second.instance;
    record_.consumer = errand->second.consumer;
    record_.topic = errand->second.topic;
    record_.index = errand->second.index;
  }

  Result<void> perform(const Callback& work) {
    using Leg = reports::OutsideStep::Leg;
    travel();
    if (suffers(FaultKind::service_failure) != nullptr) {
      note(Leg::refused, "is refused");
      travel();
      return fail(ErrorCode::unavailable, record_.service + " is out of order");
    }
    note(Leg::served, "is served");
    work();
    Step step = stage_.step_here(Aim::outside_call);
    step.subject = record_.service;
    step.key = record_.what;
    stage_.take_step(step);
    // A fault fires just after its step, and one that waits for this step is to lose this reply.
    if (std::ranges::any_of(stage_.plan.faults, [this](const FaultPlan& fault) {
          return fault.kind == FaultKind::lost_reply && fault.aim == Aim::outside_call &&
                 stage_.origin + fault.at <= stage_.world.now();
        })) {
      process_->sleep(1us);
    }
    if (suffers(FaultKind::lost_reply) != nullptr) {
      process_->sleep(kCallersTimeout);
      note(Leg::lost, "has timed out");
      return fail(ErrorCode::unknown_outcome, record_.service + " did not reply in time");
    }
    travel();
    note(Leg::answered, "is answered");
    return {};
  }

 private:
  /// The active fault of this kind, if any, which is marked as having taken effect.
  const FaultPlan* suffers(FaultKind kind) {
    for (ActiveFault* active : stage_.rollout.outages) {
      if (active->fault.kind != kind || active->fault.service != record_.service) continue;
      if (!active->fulfilled()) active->took_effect();
      return &active->fault;
    }
    return nullptr;
  }

  void travel() {
    const FaultPlan* delay = suffers(FaultKind::service_delay);
    process_->sleep(rng_.between(1ms, 20ms) +
                    (delay != nullptr ? rng_.between({}, delay->by) : 0us));
  }

  void note(reports::OutsideStep::Leg leg, std::string_view outcome) {
    Journal& journal = stage_.journal;
    journal.note(record_.instance,
                 fmt::format("{}: '{}' {}", record_.service, record_.what, outcome));
    if (journal.recording == nullptr) return;
    record_.at = journal.instant();
    record_.leg = leg;
    journal.recording->outside.push_back(record_);
  }

  Stage& stage_;
  Rng rng_;
  reports::OutsideStep record_;
  Process* process_ = nullptr;
};

void note_mark(bool condition, std::string_view name) {
  if (running == nullptr) return;
  std::uint64_t& held = running->rollout.marks[std::string(name)];
  if (!condition) return;
  if (held++ == 0) running->journal.note("sim", fmt::format("has reached '{}'", name));
  Step step = running->step_here(Aim::mark);
  step.subject = name;
  running->journal.note_step(running->host_of(step), name);
  running->take_step(step);
}

}  // namespace

Running::Running(Stage& stage) : outer_(std::exchange(running, &stage)) {
  weir::detail::on_sometimes = note_mark;
}
Running::~Running() { running = outer_; }

Stage* running_stage() { return running; }

void break_run(Stage& stage, Failure failure) {
  if (stage.rollout.broken) return;
  stage.rollout.broken = failure;
  stage.world.after({}, [failure = std::move(failure)] { throw Failure(failure); });
}

void faults::outside(ActiveFault& active) {
  std::vector<ActiveFault*>& outages = active.stage.rollout.outages;
  outages.push_back(&active);
  active.at_end([&outages, &active] { std::erase(outages, &active); });
}

Result<void> detail::call_outside(const std::string& service, const std::string& what,
                                  const Callback& work) {
  if (running == nullptr)
    throw std::logic_error("the fake '" + service + "' was called outside a run");
  return OutsideCall(*running, service, what).perform(work);
}

bool detail::fail_run(const std::string& why, const char* file, std::int64_t line) {
  if (is_discarding_fakes()) return true;
  if (running == nullptr) return false;
  const std::string& invariant = running->rollout.invariant;
  break_run(*running, {invariant.empty() ? "expectation" : invariant,
                       why,
                       {},
                       file != nullptr ? fmt::format("{}:{}", file, line) : ""});
  return true;
}

void expect(bool holds, const std::string& otherwise, std::source_location where) {
  if (running != nullptr) ++running->rollout.expectations;
  if (holds || is_discarding_fakes()) return;
  if (!detail::fail_run(otherwise, where.file_name(), where.line()))
    throw std::logic_error(otherwise);
  throw Failure(*running->rollout.broken);
}

std::vector<StoredMessage> read_stream(Client& client, const std::string& stream,
                                       std::map<std::uint32_t, Offset>* cursors) {
  const auto insist = [](const auto& ask) {
    auto answer = ask();
    for (; !answer; answer = ask()) running_process(*running).sleep(kRetryPause);
    return std::move(*answer);
  };
  std::vector<StoredMessage> all;
  for (const PartitionInfo& each : insist([&] { return client.stream(stream); }).partitions) {
    const std::size_t earlier = all.size();
    Offset from = cursors != nullptr ? (*cursors)[each.index] : Offset();
    for (const Offset end = insist([&] { return client.offsets(stream, each.index); }).next;
         from < end;) {
      // Retention may be ahead of the reader.
      std::vector<StoredMessage> more = insist([&] {
        return client.offsets(stream, each.index).and_then([&](const OffsetRange& range) {
          from = std::max(from, range.earliest);
          return client.fetch({stream, each.index, from}).get();
        });
      });
      from = from + more.size();
      std::ranges::move(more, std::back_inserter(all));
    }
    if (cursors != nullptr) (*cursors)[each.index] = from;
    std::ranges::inplace_merge(all, all.begin() + static_cast<std::ptrdiff_t>(earlier), {},
                               &StoredMessage::timestamp);
  }
  return all;
}

std::vector<StoredMessage> detail::read_log(weir::Application& application, weir::Log log) {
  return read_stream(application.client(), std::string(stream_of(log)));
}

}  // namespace weir::sim
