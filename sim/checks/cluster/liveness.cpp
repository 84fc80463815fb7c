// Once every group has a quorum, all work ends within a bound. Until then a request may fail, but
// only in a way that a fault explains.

#include <algorithm>

#include "sim/checks/checks.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

void check_error(const Operation& operation, const Error& error, Judge& judge) {
  // Damaged bytes have an intact copy elsewhere.
  const bool unexplained = error.code == ErrorCode::protocol || error.code == ErrorCode::corrupt;
  judge.expect(!unexplained, {&operation},
               "A valid request failed with '{}', which no fault explains.", to_string(error.code));
}

/// A fetch goes on in the stream that it names, or else in the one where its client's last fetch of
/// that partition ended at its offset.
Moment place_taken(const History& history, const Operation& operation, const call::Fetch& fetch) {
  if (fetch.follows) return history.at(fetch.follows->value - 1).invoked;
  const auto client_of = [](const Operation& each) {
    return std::string_view(each.task).substr(0, each.task.find('/'));
  };
  const Operation* last = nullptr;
  for (const Operation& other : history) {
    const auto* earlier = other.answered_as<call::Fetch>();
    if (earlier != nullptr && earlier->partition == fetch.partition &&
        client_of(other) == client_of(operation) && other.completed < operation.completed &&
        earlier->from + earlier->answer.size() == fetch.from && fetch.from != Offset()) {
      last = &other;
    }
  }
  return last != nullptr ? std::min(last->invoked, operation.invoked) : operation.invoked;
}

/// When the caller last had to find the destination by its name.
Moment looked_up(const History& history, const Operation& operation) {
  if (const auto* fetch = std::get_if<call::Fetch>(&operation.call)) {
    return place_taken(history, operation, *fetch);
  }
  const auto opened = [&](const auto& request) {
    if constexpr (requires { request.worker; }) return history.at(request.worker.value - 1).invoked;
    return operation.invoked;
  };
  return std::visit(opened, operation.call);
}

/// The workloads ask only for what exists, or did before an operator or retention removed it.
void check_missing(const History& history, const PartitionLedger& partition, Judge& judge) {
  for (const Operation* operation : partition.operations) {
    if (!operation->error) continue;
    const Error& error = *operation->error;
    const auto absent = [](const Era& era) { return !era.settings; };
    bool explained = true;
    if (error.code == ErrorCode::not_found) {
      // What an operator finds missing may be a node, or a handoff to abort.
      explained = std::holds_alternative<call::BeginHandoff>(operation->call) ||
                  std::holds_alternative<call::AbortHandoff>(operation->call) ||
                  std::ranges::any_of(partition.timeline->during(looked_up(history, *operation),
                                                                 operation->completed),
                                      absent);
    } else if (error.code == ErrorCode::out_of_range) {
      // A reader may still be at its place in a deleted stream of this name.
      explained = earliest_named_by(error) || partition.life > Life(1);
    }
    judge.expect(explained, {operation},
                 "A valid request failed with '{}', which no fault explains.",
                 to_string(error.code));
  }
}

/// The workloads use version 2 only once the upgrade is confirmed, and version 1 must work until
/// it is retired. A client that names no version is never refused for it.
void check_version(const History& history, const Operation& operation, const std::string& state,
                   std::uint32_t version, const Error& error, Judge& judge) {
  if (error.code != ErrorCode::incompatible) return;
  const auto retires = [&](const Operation& other) {
    const auto* retire = std::get_if<call::RetireVersion>(&other.call);
    return retire != nullptr && retire->state == state && other.invoked < operation.completed;
  };
  judge.expect(version == 1 && std::ranges::any_of(history, retires), {&operation},
               "{} refused a client that named no version, or one that it had not retired.", state);
}

void check_state_call(const History& history, const Operation& operation, Judge& judge) {
  if (const auto* query = std::get_if<call::Query>(&operation.call); query && operation.error) {
    check_version(history, operation, query->target.state, query->version, *operation.error, judge);
  }
  const auto* execute = operation.answered_as<call::Execute>();
  if (execute == nullptr) return;
  const Instruction& command = execute->instruction;
  if (const auto* refused = std::get_if<Refused>(&execute->answer)) {
    check_error(operation, refused->error, judge);
    check_version(history, operation, command.target.state, command.version, refused->error, judge);
  } else if (const auto* unknown = std::get_if<Unknown>(&execute->answer)) {
    check_error(operation, unknown->cause, judge);
  }
}

/// Whether the write was told that its tries outlast a receipt window, and a narrow link bears that
/// out.
bool outlasts_window(const Evidence& evidence, const Operation& operation) {
  const auto says_so = [](const auto& outcome) {
    const auto* unknown = std::get_if<Unknown>(&outcome);
    return unknown != nullptr && unknown->cause.message.ends_with("longer than the receipt window");
  };
  const auto* publish = operation.answered_as<call::Publish>();
  const auto* execute = operation.answered_as<call::Execute>();
  const auto lagged = [&operation](const Passage& link) {
    return link.from == operation.host() && std::ranges::any_of(link.lags, [&](Passage::Span lag) {
             return lag.from > operation.invoked.time && lag.to < operation.completed.time;
           });
  };
  return ((publish != nullptr &&
           std::ranges::any_of(publish->answer.copies, says_so, &Copy::outcome)) ||
          (execute != nullptr && says_so(execute->answer))) &&
         std::ranges::any_of(evidence.passages, lagged);
}

/// Such a call may be refused, or find a handoff in its way. But it does not run out of time while
/// the cluster is well, unless its own timeout is shorter than a failover.
void check_timely(const Evidence& evidence, const Operation& operation, Judge& judge) {
  const Call& made = operation.call;
  const bool ordinary =
      std::holds_alternative<call::Publish>(made) || std::holds_alternative<call::Execute>(made) ||
      std::holds_alternative<call::Query>(made) || std::holds_alternative<call::Fetch>(made);
  if (!ordinary || operation.completed == kNever) return;
  const Duration from = operation.invoked.time;
  const Duration to = operation.completed.time;
  if (!evidence.calm(operation.host(), from, to)) return;
  const auto* publish = operation.answered_as<call::Publish>();
  const auto& error = publish != nullptr ? publish->answer.live_failure : operation.error;
  const bool timed_out =
      operation.status() == Status::unknown || (error && error->code == ErrorCode::unavailable);
  judge.expect(
      !timed_out || to - from <= evidence.failover_bound || outlasts_window(evidence, operation),
      {&operation}, "With no fault in force, an operation got no answer in {}.",
      format_duration(std::chrono::floor<std::chrono::seconds>(to - from)));
}

}  // namespace

void check_liveness(const Case& run, Judge& judge) {
  for (const Operation& operation : run.evidence.history) {
    if (operation.error) check_error(operation, *operation.error, judge);
    check_state_call(run.evidence.history, operation, judge);
    check_timely(run.evidence, operation, judge);
    const auto* publish = operation.answered_as<call::Publish>();
    if (publish == nullptr) continue;
    if (const auto& live = publish->answer.live_failure) check_error(operation, *live, judge);
    for (const Copy& copy : publish->answer.copies) {
      if (const auto* refused = std::get_if<Refused>(&copy.outcome))
        check_error(operation, refused->error, judge);
      if (const auto* unknown = std::get_if<Unknown>(&copy.outcome))
        check_error(operation, unknown->cause, judge);
    }
  }
  for (const PartitionLedger& partition : run.ledger.partitions) {
    check_missing(run.evidence.history, partition, judge);
  }
  const Outage& outage = run.evidence.longest_outage;
  judge.expect(outage.to - outage.from <= run.evidence.failover_bound, {},
               "From {} to {} partition={} had no leader, though most of its members were well. A "
               "failover may take {}.",
               format_time(outage.from), format_time(outage.to), outage.partition,
               format_duration(run.evidence.failover_bound));
  for (const Deadline& deadline : run.evidence.deadlines) {
    judge.expect(deadline.met, {&deadline.open},
                 "From {} no fault stood in the way, yet {} was not enough for {}.",
                 format_time(deadline.began),
                 format_duration(std::chrono::ceil<std::chrono::seconds>(deadline.bound)),
                 deadline.work);
  }
}

}  // namespace weir::sim
