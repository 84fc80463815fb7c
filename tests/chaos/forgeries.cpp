#include "tests/chaos/forgeries.h"

#include <array>
#include <stdexcept>

#include "sim/checks/checks.h"

namespace weir::chaos {
namespace {

/// The last answered call of this type that `suits`.
template <class Request>
sim::Operation& last_call(sim::Evidence& evidence, const auto& suits) {
  for (auto each = evidence.history.rbegin(); each != evidence.history.rend(); ++each) {
    const auto* request = each->answered_as<Request>();
    if (request != nullptr && suits(*request)) return *each;
  }
  throw std::runtime_error("the history has too little in it to be doctored");
}

void lose_a_message(sim::Evidence& evidence) { evidence.logs.begin()->second.messages.pop_back(); }

void store_a_message_twice(sim::Evidence& evidence) {
  sim::Log& log = evidence.logs.begin()->second.messages;
  // In the place of one that was never acknowledged, or the count alone would give it away.
  sim::Operation unanswered =
      last_call<sim::call::Publish>(evidence, [](const auto&) { return true; });
  unanswered.call =
      sim::call::Publish{"default", {.topic = log.back().message.topic, .payload = "unanswered"}};
  unanswered.number = evidence.history.size() + 1;
  unanswered.task += "-forged";
  unanswered.completed = sim::kNever;
  evidence.history.push_back(unanswered);
  log.push_back(log.back());
  ++log.back().offset;
}

void read_a_stale_value(sim::Evidence& evidence) {
  const auto any = [](const sim::call::Query&) { return true; };
  auto& query = std::get<sim::call::Query>(last_call<sim::call::Query>(evidence, any).call);
  query.answer = std::to_string(evidence.trails.at(query.target).front().value);
}

void write_under_a_past_epoch(sim::Evidence& evidence) {
  const auto stored = [](const sim::call::Publish& publish) {
    return !publish.answer.copies.empty() && publish.answer.stored();
  };
  auto& publish =
      std::get<sim::call::Publish>(last_call<sim::call::Publish>(evidence, stored).call);
  std::get<Stored>(publish.answer.copies.front().outcome).epoch = Epoch(0);
}

void deliver_after_an_ack(sim::Evidence& evidence) {
  const auto acks = [](const sim::call::Settle& settle) { return settle.reply == sim::Reply::ack; };
  sim::Operation take = last_call<sim::call::Settle>(evidence, acks);
  auto ack = std::get<sim::call::Settle>(take.call);
  ++ack.delivery.deliveries;
  take.call = sim::call::Take{ack.queue, ack.worker, 1, {}, {ack.delivery}};
  const sim::Moment end = evidence.history.back().completed;
  take.number = evidence.history.size() + 1;
  take.invoked = {end.time, end.order + 1};
  take.completed = {end.time, end.order + 2};
  evidence.history.push_back(take);
}

struct Forgery {
  const char* name;
  void (*doctor)(sim::Evidence&);
  sim::Check caught_by;
};

constexpr std::array kForgeries{
    Forgery{"a lost message", lose_a_message, sim::Check::durability},
    Forgery{"a message stored twice", store_a_message_twice, sim::Check::exactly_once},
    Forgery{"a stale read", read_a_stale_value, sim::Check::linearizability},
    Forgery{"a write under a past epoch", write_under_a_past_epoch, sim::Check::fencing},
    Forgery{"a delivery after its ack", deliver_after_an_ack, sim::Check::queue},
};

}  // namespace

std::vector<std::string> try_forgeries(const sim::Evidence& sound) {
  std::vector<std::string> verdicts;
  for (const auto& [name, doctor, caught_by] : kForgeries) {
    sim::Evidence forged = sound;
    for (auto& [queue, look] : forged.drained) look = &forged.history.at(look->number - 1);
    doctor(forged);
    sim::CheckCounts counts{};
    const std::optional<sim::Failure> failure = sim::run_checks(forged, counts);
    const std::string verdict = fmt::format(
        "{}: {}", name, failure ? failure->check + ": " + failure->message : "not caught");
    if (!failure || failure->check != sim::name(caught_by)) {
      throw std::runtime_error(
          fmt::format("{} should have caught {}", sim::name(caught_by), verdict));
    }
    verdicts.push_back(verdict);
  }
  return verdicts;
}

}  // namespace weir::chaos
