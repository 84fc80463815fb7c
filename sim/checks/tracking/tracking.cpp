// Each consumer handles each message at least once, and begins one only when it is done with the
// one before of the same key. What a handler sends takes effect once in each generation.

#include <algorithm>
#include <set>

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

const Input* input_at(const std::vector<Input>& inputs, Offset index) {
  const auto found = std::ranges::lower_bound(inputs, index, {}, &Input::index);
  return found != inputs.end() && found->index == index ? &*found : nullptr;
}

void check_against_log(const TrackingRecord& record, Judge& judge) {
  const auto holds = [&](Feed feed, Offset index, const std::string& token) {
    const Input* input = input_at(record.inputs_of(feed), index);
    return input != nullptr && input->token == token;
  };
  for (const Submission& sent : record.submissions) {
    if (!sent.index) continue;
    judge.expect(holds(sent.feed, *sent.index, sent.token), {},
                 "{} was acknowledged at index {}, and is not there.", sent.token, *sent.index);
  }
  for (const Handling& handling : record.handlings) {
    judge.expect(holds(record.consumers.at(handling.consumer).feed, handling.index, handling.token),
                 {}, "The log does not have the message of {}.", handling);
  }
}

void check_key_order(const std::vector<Input>& inputs, bool single_tracker,
                     const Generation& generation, Judge& judge) {
  std::map<std::string, const Input*> latest;
  for (const Input& input : inputs) {
    if (input.index < generation.start || (input.key.empty() && !single_tracker)) continue;
    const Input* before = std::exchange(latest[single_tracker ? "" : input.key], &input);
    const ExpectedHandling& expected = generation.expected(input.index);
    if (before == nullptr || expected.handlings.empty()) continue;
    const Handling& first = *expected.handlings.front();
    const Handling* done = generation.expected(before->index).done;
    judge.expect(done != nullptr && done->ended < first.began, {},
                 "{} overtook {}, which is at index {}.", first, before->token, before->index);
  }
}

void check_expected_handling(const ExpectedHandling& expected, Judge& judge) {
  for (const auto& [sink, authors] : expected.effects) {
    judge.expect(authors.size() == 1, {}, "One {} effect was stored twice: from {} and from {}.",
                 name(sink), *authors.front(), *authors.back());
  }
  const Handling& first = *expected.handlings.front();
  std::map<std::string, const Handling*> teachers;
  for (const Handling* handling : expected.handlings) {
    judge.expect(handling->idempotency_key == first.idempotency_key, {},
                 "{} and {} had different idempotency keys.", first, *handling);
    for (const auto& [what, value] : handling->learned) {
      const Handling& earlier = *teachers.try_emplace(what, handling).first->second;
      judge.expect(earlier.learned.at(what) == value, {}, "{} gave '{}' to {}, and '{}' to {}.",
                   what, earlier.learned.at(what), earlier, value, *handling);
    }
  }
}

}  // namespace

void check_tracking(const Case& run, Judge& judge) {
  const TrackingRecord& record = run.evidence.tracking;
  if (!record.audited) return;
  check_against_log(record, judge);
  for (const auto& [name, consumer] : record.consumers) {
    const auto& generations = run.generations.at(name);
    const std::vector<Input>& inputs = record.inputs_of(consumer.feed);
    for (const Input& input : inputs) {
      if (input.index >= consumer.caught_up) break;
      const auto handled = [&input](const auto& each) {
        return each.second.expected(input.index).done != nullptr;
      };
      judge.expect(std::ranges::any_of(generations, handled), {},
                   "{} never handled {}, which is at index {}.", name, input.token, input.index);
    }
    for (const auto& [number, generation] : generations) {
      check_key_order(inputs, consumer.single_tracker, generation, judge);
    }
  }
}

void check_effects(const Case& run, Judge& judge) {
  const TrackingRecord& record = run.evidence.tracking;
  std::set<std::string_view> tokens;
  for (const auto& [feed, inputs] : record.inputs) {
    for (const Input& input : inputs) {
      judge.expect(tokens.insert(input.token).second, {}, "{} is in the {} log twice.", input.token,
                   name(feed));
    }
  }
  for (const Effect& effect : record.effects) {
    judge.expect(record.find(effect.author) != nullptr, {}, "No handler made the {} effect {:?}.",
                 name(effect.sink), effect.bytes);
  }
  std::map<std::string_view, const Handling*> keys;
  for (const auto& [consumer, generations] : run.generations) {
    for (const auto& [number, generation] : generations) {
      for (const auto& [index, expected] : generation.expected_handlings) {
        check_expected_handling(expected, judge);
        const Handling* first = expected.handlings.front();
        const Handling* owner = keys.try_emplace(first->idempotency_key, first).first->second;
        judge.expect(owner == first, {}, "{} and {} had the same idempotency key.", *owner, *first);
      }
    }
  }
}

}  // namespace weir::sim
