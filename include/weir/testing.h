#pragma once

/// \file
/// Tests of handlers in GoogleTest (docs/testing.md). Link `weir::sim` and GoogleTest.

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

#include "weir/detail/printing.h"
#include "weir/simulation.h"

namespace weir {

/// What `Fixture::advance` gives its `Then` in place of a payload.
struct TimePassing {
  static constexpr Event type{"time had passed"};
};

/// What followed from the payload that `Fixture::when` sent. Each expectation that does not hold
/// fails the test.
template <Payload P>
class Then {
 public:
  /// For Weir's own use.
  Then(sim::detail::Aftermath aftermath, std::source_location where)
      : aftermath_(std::move(aftermath)), where_(where) {}
  Then(const Then&) = delete;
  Then& operator=(const Then&) = delete;
  /// Fails the test if a handler failed unexpectedly, or if a request got no result and the test
  /// has not called `result`.
  ~Then() {
    const Result<std::string>& got = aftermath_.result;
    if (!result_seen_ && !got && got.error().code == ErrorCode::unknown_outcome) {
      complain("no handler answered it");
    }
    for (const HandlerFailure& failure : aftermath_.failures) {
      complain(failure.handler + " failed on " + failure.payload_type + ": " + failure.reason);
    }
  }

  /// Expects that handlers published just these events, in this order. With no argument, none.
  template <Payload... Events>
  Then& expect_events(const Events&... events) {
    return compare("events", aftermath_.events, events...);
  }
  /// Expects that handlers sent just these commands, in this order. With no argument, none.
  template <Payload... Commands>
  Then& expect_commands(const Commands&... commands) {
    return compare("commands", aftermath_.commands, commands...);
  }

  /// Expects that a timer with this id is pending, and will publish this payload.
  template <Payload Later>
  Then& expect_scheduled(const std::string& id, const Later& payload) {
    const auto timer = std::ranges::find(aftermath_.timers, id, &PendingTimer::id);
    if (timer == aftermath_.timers.end())
      return complain("expected the timer '" + id + "'; " + print_timers());
    return compare("messages of '" + id + "'", {{timer->message}}, payload);
  }
  /// Also expects that it has just been set, or moved, to be due after `delay`.
  template <Payload Later>
  Then& expect_scheduled(const std::string& id, Duration delay, const Later& payload) {
    for (const PendingTimer& timer : aftermath_.timers) {
      const WallTime set = timer.due - delay;
      if (timer.id != id || (set >= aftermath_.began && set <= aftermath_.ended)) continue;
      complain("the timer '" + id + "' has another delay; " + print_timers());
    }
    return expect_scheduled(id, payload);
  }
  /// Expects that no timer is pending.
  Then& expect_nothing_scheduled() {
    return aftermath_.timers.empty() ? *this : complain("expected no timer; " + print_timers());
  }
  /// The pending timers, the soonest first, for your own assertions.
  [[nodiscard]] const std::vector<PendingTimer>& timers() const { return aftermath_.timers; }

  /// Expects that the request got this reply.
  template <Request Q = P>
  Then& expect_result(const ReplyOf<Q>& reply) {
    const Result<ReplyOf<Q>> got = result();
    if (got && encode_value(*got) == encode_value(reply)) return *this;
    return complain("expected the result " + detail::print(reply) + ", got " + print_result());
  }
  /// Expects that the request succeeded, whatever its reply.
  Then& expect_success()
    requires Request<P>
  {
    return aftermath_.result ? *this : complain("expected success, got " + print_result());
  }
  /// Expects that the handler returned an error whose message contains `text`.
  Then& expect_rejection(const std::string& text)
    requires Request<P>
  {
    const Result<std::string>& got = aftermath_.result;
    if (!got && got.error().code != ErrorCode::handler_failed &&
        got.error().code != ErrorCode::unknown_outcome &&
        got.error().message.find(text) != std::string::npos) {
      return *this;
    }
    return complain("expected a rejection with '" + text + "', got " + print_result());
  }
  /// Expects that a handler threw on its last try, with a reason that contains `text`.
  Then& expect_failure(const std::string& text) {
    const auto fits = [&text](const HandlerFailure& failure) {
      return failure.reason.find(text) != std::string::npos;
    };
    if (std::erase_if(aftermath_.failures, fits) > 0) return *this;
    return complain("expected a handler to fail with '" + text + "'");
  }

  /// The events of type `E` that handlers published, for your own assertions.
  template <Payload E>
  [[nodiscard]] std::vector<E> events() const {
    return sim::detail::payloads_in<E>(aftermath_.events);
  }
  /// The request's result, for your own assertions.
  template <Request Q = P>
  [[nodiscard]] Result<ReplyOf<Q>> result() const {
    result_seen_ = true;
    return detail::decode_reply<Q>(aftermath_.result);
  }

 private:
  Then& complain(const std::string& what) {
    ADD_FAILURE_AT(where_.file_name(), static_cast<int>(where_.line()))
        << "After " << P::type.name << ": " << what;
    return *this;
  }

  [[nodiscard]] std::string print_timers() const {
    std::string text = aftermath_.timers.empty() ? "none is pending" : "pending:";
    for (const PendingTimer& timer : aftermath_.timers) {
      const auto wait = std::chrono::floor<std::chrono::seconds>(timer.due - aftermath_.began);
      text += "\n    " + timer.id + ", after " + std::to_string(wait.count()) + " s";
    }
    return text;
  }

  [[nodiscard]] std::string print_result() const {
    const Result<ReplyOf<P>> got = result();
    if (!got) return std::string(to_string(got.error().code)) + ": " + got.error().message;
    if constexpr (std::is_void_v<ReplyOf<P>>) {
      return "success";
    } else {
      return detail::print(*got);
    }
  }

  template <Payload... Wanted>
  Then& compare(const std::string& kind, const std::vector<StoredMessage>& sent,
                const Wanted&... wanted) {
    const std::vector<Message> expected{message_of(wanted)...};
    const auto same = [](const Message& one, const StoredMessage& other) {
      return header_of(one, kTypeHeader) == header_of(other.message, kTypeHeader) &&
             one.payload == other.message.payload;
    };
    if (std::equal(expected.begin(), expected.end(), sent.begin(), sent.end(), same)) return *this;
    std::string text = "the " + kind + " differ.\n  expected:";
    for (const Message& each : expected) text += "\n    " + detail::print_as<Wanted...>(each);
    text += expected.empty() ? " none\n  sent:" : "\n  sent:";
    for (const StoredMessage& each : sent) {
      text += "\n    " + detail::print_as<Wanted...>(each.message);
    }
    return complain(sent.empty() ? text + " none" : text);
  }

  sim::detail::Aftermath aftermath_;
  mutable bool result_seen_ = false;
  std::source_location where_;
};

/// Given, when, then: an application on a simulated node, with no faults. Each message runs
/// through the real broker and the handlers until every consumer has caught up, in virtual time.
class Fixture {
 public:
  /// Runs a whole deployment, apart from its workloads and invariants.
  explicit Fixture(const std::function<void(sim::Deployment&)>& deploy,
                   std::source_location where = std::source_location::current())
      : rig_(deploy), where_(where) {}
  /// Runs one application.
  explicit Fixture(const std::function<void(ApplicationBuilder&)>& build,
                   std::source_location where = std::source_location::current())
      : rig_([build](sim::Deployment& all) { all.application("app", build); }), where_(where) {}

  /// Sends earlier commands and events. Fails the test if one is rejected, or a handler fails.
  template <Payload... Earlier>
  Fixture& given(const Earlier&... earlier) {
    (send_earlier(earlier), ...);
    return *this;
  }

  /// Sends the payload under test, and gives what followed from it. May be called again.
  template <Payload P>
  Then<P> when(const P& payload, std::source_location where = std::source_location::current()) {
    return then<P>(rig_.send(message_of(payload), Request<P>), where);
  }

  /// Moves the clock on, and gives what has followed from the timers that fell due meanwhile. Each
  /// step of a test also takes a second or two by that clock.
  Then<TimePassing> advance(Duration span,
                            std::source_location where = std::source_location::current()) {
    return then<TimePassing>(rig_.advance(span), where);
  }

 private:
  template <Payload P>
  static Then<P> then(Result<sim::detail::Aftermath> aftermath, std::source_location where) {
    if (aftermath) return {std::move(*aftermath), where};
    ADD_FAILURE_AT(where.file_name(), static_cast<int>(where.line())) << aftermath.error().message;
    return {{fail(ErrorCode::aborted, "the fixture has failed")}, where};
  }

  template <Payload P>
  void send_earlier(const P& payload) {
    Then<P> outcome = when(payload, where_);
    if constexpr (Request<P>) outcome.expect_success();
  }

  sim::detail::Rig rig_;
  std::source_location where_;
};

namespace sim {

/// Runs `check` inside a test: `EXPECT_TRUE(weir::sim::passes(scenario, 500))`. A GoogleTest
/// assertion that fails in the scenario's code fails that run.
[[nodiscard]] inline ::testing::AssertionResult passes(const Scenario& scenario,
                                                       std::uint64_t seeds = 100) {
  struct Redirection : ::testing::ScopedFakeTestPartResultReporter {
    using ScopedFakeTestPartResultReporter::ScopedFakeTestPartResultReporter;

    void ReportTestPartResult(const ::testing::TestPartResult& result) override {
      if (!result.failed()) return;
      if (detail::fail_run(result.summary(), result.file_name(), result.line_number())) return;
      ScopedFakeTestPartResultReporter::ReportTestPartResult(result);
    }
  };
  ::testing::TestPartResultArray outside_runs;
  const Redirection redirection(&outside_runs);
  const Verdict verdict = check(scenario, seeds);
  if (outside_runs.size() > 0)
    return ::testing::AssertionFailure() << outside_runs.GetTestPartResult(0);
  return ::testing::AssertionResult(verdict.passed) << "\n" << verdict.report;
}

}  // namespace sim
}  // namespace weir
