// A requester gets the first result that was stored, and a query after a command's result sees
// what that command's handler wrote.

#include <algorithm>

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

std::optional<ErrorCode> code_for(Mood mood) {
  if (mood == Mood::plain) return std::nullopt;
  return mood == Mood::reject ? ErrorCode::invalid_argument : ErrorCode::handler_failed;
}

void check_query_after(const Case& run, const Submission& command, const Handling& answerer,
                       Judge& judge) {
  // The write that stands may be that of another delivery.
  const ExpectedHandling& expected =
      run.generations.at(answerer.consumer).at(answerer.generation).expected(answerer.index);
  for (const Submission& query : run.evidence.tracking.submissions) {
    if (!query.trail || query.invoked < command.completed || query.key != command.key) continue;
    const auto is_seen = [&trail = *query.trail](const Handling* writer) {
      return std::ranges::find(trail, writer->id) != trail.end();
    };
    judge.expect(std::ranges::any_of(expected.handlings, is_seen), {},
                 "Query {} was sent after the result of {}, and did not see its write.",
                 query.token, answerer);
  }
}

}  // namespace

void check_first_result(const Case& run, Judge& judge) {
  const TrackingRecord& record = run.evidence.tracking;
  if (!record.audited) return;
  std::map<std::string_view, HandlingId> firsts;
  for (const Effect& effect : record.effects) {
    const Handling* author = record.find(effect.author);
    if (effect.sink != Sink::result || author == nullptr) continue;
    firsts.try_emplace(author->token, author->id);
  }
  for (const Submission& request : record.submissions) {
    if (request.answerer == HandlingId()) continue;
    const HandlingId first = firsts[request.token];
    judge.expect(
        request.answerer == first, {},
        "Request {} got the result of delivery-{}, but the first stored is of delivery-{}.",
        request.token, request.answerer, first);
    const auto code = request.error ? std::optional(request.error->code) : std::nullopt;
    judge.expect(code == code_for(request.mood), {},
                 "Request {} ended with '{}', which is not what its handler did.", request.token,
                 code ? to_string(*code) : "success");
  }
}

void check_read_your_writes(const Case& run, Judge& judge) {
  const TrackingRecord& record = run.evidence.tracking;
  for (const Submission& command : record.submissions) {
    const Handling* answerer = record.find(command.answerer);
    if (answerer != nullptr && std::ranges::count(answerer->owed, Sink::state) > 0) {
      check_query_after(run, command, *answerer, judge);
    }
  }
}

void check_submissions(const Case& run, Judge& judge) {
  for (const Submission& sent : run.evidence.tracking.submissions) {
    if (!sent.error || sent.answerer != HandlingId()) continue;
    const ErrorCode code = sent.error->code;
    judge.expect(code == ErrorCode::unavailable || code == ErrorCode::unknown_outcome ||
                     code == ErrorCode::overloaded || code == ErrorCode::expired,
                 {}, "{} failed in a way that no fault explains: {}", sent.token,
                 sent.error->message);
  }
}

}  // namespace weir::sim
