#include "sim/deployment/redeliveries.h"

#include <fmt/core.h>

#include <utility>

#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

Failure difference(const Redeliveries::Call& call, const Redeliveries::Send& first,
                   const Redeliveries::Send& other) {
  const auto words = [](const Redeliveries::Send& send) {
    return send.what.empty() ? "nothing" : send.what;
  };
  const auto line = [&](const Redeliveries::Send& send) {
    return fmt::format("{} {} {}", format_time(send.time), send.instance,
                       send.what.empty() ? "returns" : "sends " + send.what);
  };
  return {"redelivery",
          fmt::format("A redelivery of {} to {} made other sends: send {} was {}, and then {}.",
                      call.subject, call.handler, call.sent + 1, words(first), words(other)),
          {line(first), line(other),
           "Put what decides between them under `once`, or call allow_differing_redeliveries()."},
          call.handler};
}

}  // namespace

std::optional<Failure> Redeliveries::note_send(Call& call, Send send) {
  Record& record = *call.record;
  std::optional<Failure> failure;
  if (call.sent < record.sends.size()) {
    const Send& first = record.sends[call.sent];
    if (first.what != send.what) {
      failure = difference(call, first, send);
    } else if (first.payload_hash != send.payload_hash) {
      warnings_.insert(
          fmt::format("a redelivery to {} sent other bytes than the first; only the first that "
                      "arrive are stored",
                      call.handler));
    }
  } else if (record.ending) {
    failure = difference(call, *record.ending, send);
  } else {
    record.sends.push_back(std::move(send));
  }
  ++call.sent;
  return failure;
}

std::optional<Failure> Redeliveries::note_return(const Call& call, Duration time,
                                                 std::string instance) {
  Record& record = *call.record;
  Send ending{.time = time, .instance = std::move(instance)};
  if (call.sent < record.sends.size()) return difference(call, record.sends[call.sent], ending);
  if (!record.ending) record.ending = std::move(ending);
  return std::nullopt;
}

}  // namespace weir::sim
