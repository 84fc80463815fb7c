#pragma once

/// \file
/// Checks that a service's answers fit one order of its operations (docs/processes.md). Link
/// `weir::sim`.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weir/detail/order_search.h"
#include "weir/result.h"

namespace weir::sim {

/// The model of one value that is read and written. It is empty at first. A model of your own has
/// the same members; its `State` needs `<`, and its `Output` needs `==`.
struct Register {
  using State = std::string;
  /// The value to write, or nothing for a read.
  using Input = std::optional<std::string>;
  /// What a read found. Empty for a write.
  using Output = std::string;

  /// What the operation does when it runs alone.
  static Output apply(State& state, const Input& input) {
    if (!input) return state;
    state = *input;
    return {};
  }
  /// Optional, and makes the check faster: whether it never changes a state.
  static bool only_reads(const Input& input) { return !input; }
  /// The words for traces and failures.
  static std::string describe_call(const Input& input) {
    return input ? "write '" + *input + "'" : "read";
  }
  /// The words for traces and failures.
  static std::string describe_result(const Input& input, const Output& output) {
    return input ? "ok" : "'" + output + "'";
  }
};

/// The operations that clients have made on a service. Each key is an object of its own, which
/// behaves as `Model` says. Only one thread at a time may use a history.
template <class Model>
class CallHistory {
 public:
  using Input = typename Model::Input;
  using Output = typename Model::Output;

  /// Runs `perform`, which gives a `Result<Output>`, and records the operation. One that fails as
  /// `unknown_outcome`, or whose caller crashes, may take effect at any later time. One that fails
  /// in any other way must have had no effect.
  template <class Perform>
  Result<Output> record(const std::string& key, Input input, Perform perform) {
    const std::size_t call = invoke(key, std::move(input));
    Result<Output> result = perform();
    complete(call, result);
    return result;
  }

  /// The first half of `record`, for code that does not block. Returns the argument for `complete`.
  std::size_t invoke(const std::string& key, Input input) {
    const std::uint64_t number = detail::note_call(key + ": " + Model::describe_call(input));
    calls_.push_back({key, std::move(input), number, ++moments_});
    return calls_.size() - 1;
  }
  /// The second half of `record`.
  void complete(std::size_t call, const Result<Output>& result) {
    Call& ended = calls_.at(call);
    if (result) {
      ended.output = *result;
      ended.completed = ++moments_;
    }
    ended.refused = !result && result.error().code != ErrorCode::unknown_outcome;
    detail::note_result(
        ended.number,
        result ? Model::describe_result(ended.input, *result)
               : std::string(to_string(result.error().code)) + ": " + result.error().message,
        result.has_value());
  }

  /// Succeeds if each key's operations fit one order that respects real time.
  [[nodiscard]] Result<void> check() const {
    const std::optional<Violation> found = violation();
    return found ? fail(ErrorCode::conflict, found->why) : Result<void>();
  }
  /// Fails the run that is under way unless `check` succeeds, and shows the operations that prove
  /// it.
  void expect_linearizable() const {
    detail::count_histories(calls_.size());
    if (const std::optional<Violation> found = violation())
      detail::convict_history(found->why, found->proof);
  }

 private:
  struct Call {
    std::string key;
    Input input;
    std::uint64_t number = 0;
    std::uint64_t invoked = 0;
    std::optional<std::uint64_t> completed{};
    std::optional<Output> output{};
    bool refused = false;

    [[nodiscard]] std::string text() const {
      return Model::describe_call(input) + " -> " +
             (output ? Model::describe_result(input, *output) : "unknown");
    }
  };
  struct Violation {
    std::string why;
    std::vector<std::uint64_t> proof;
  };

  static bool only_reads([[maybe_unused]] const Input& input) {
    if constexpr (requires { Model::only_reads(input); }) return Model::only_reads(input);
    return false;
  }

  static detail::OrderSearch search(const std::vector<const Call*>& calls) {
    using State = typename Model::State;
    std::vector<detail::Interval> intervals;
    for (const Call* call : calls)
      intervals.push_back({call->invoked, call->completed, only_reads(call->input)});
    std::map<State, std::uint64_t> numbers{{State{}, 0}};
    std::vector<const State*> states{&numbers.begin()->first};
    const auto transition = [&](std::uint64_t from,
                                std::size_t index) -> std::optional<std::uint64_t> {
      State state = *states[from];
      const Output output = Model::apply(state, calls[index]->input);
      if (calls[index]->output && !(*calls[index]->output == output)) return std::nullopt;
      const auto [known, added] = numbers.try_emplace(std::move(state), states.size());
      if (added) states.push_back(&known->first);
      return known->second;
    };
    return detail::search_order(intervals, transition);
  }

  [[nodiscard]] std::optional<Violation> violation() const {
    using enum detail::OrderSearch::Verdict;
    std::map<std::string, std::vector<const Call*>> by_key;
    for (const Call& call : calls_) {
      if (!call.refused) by_key[call.key].push_back(&call);
    }
    for (const auto& [key, calls] : by_key) {
      const detail::OrderSearch found = search(calls);
      if (found.verdict == linearizable) continue;
      Violation broken{found.verdict == impossible
                           ? "No order of the operations on '" + key + "' explains their answers: "
                           : "The search for an order of the operations on '" + key +
                                 "' gave up; use more keys. In the longest order, "};
      broken.why += calls[found.stuck]->text() + " cannot come ";
      if (found.last_change) {
        broken.why += "after " + calls[*found.last_change]->text() + ".";
        broken.proof.push_back(calls[*found.last_change]->number);
      } else {
        broken.why += "first.";
      }
      broken.proof.push_back(calls[found.stuck]->number);
      return broken;
    }
    return std::nullopt;
  }

  std::vector<Call> calls_;
  std::uint64_t moments_ = 0;
};

}  // namespace weir::sim
