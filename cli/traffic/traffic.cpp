#include "cli/traffic/traffic.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <utility>

#include "core/client/session.h"

namespace weir::traffic {
namespace {

/// A bucket keeps this many leading bits of a duration.
constexpr unsigned kKeptBits = 8;

class WeirPublisher final : public Publisher {
 public:
  WeirPublisher(Environment environment, const ClientOptions& options, std::string topic,
                Callback stored, Completion<void> settled)
      : session_(environment, options),
        topic_(std::move(topic)),
        stored_(std::move(stored)),
        settled_(std::move(settled)) {}

  void publish(std::string payload) override {
    session_.publish({.topic = topic_, .payload = std::move(payload)},
                     [this](const Result<Acknowledgement>& result) { settled_(judge(result)); });
  }

 private:
  Result<void> judge(const Result<Acknowledgement>& result) {
    if (!result) return fail(result.error());
    for (const Copy& copy : result->copies) {
      if (std::holds_alternative<Stored>(copy.outcome)) continue;
      const auto* refused = std::get_if<Refused>(&copy.outcome);
      const Error& why =
          refused != nullptr ? refused->error : std::get<Unknown>(copy.outcome).cause;
      return fail(why.code, fmt::format("'{}': {}", copy.destination, why.message));
    }
    if (stored_ && !result->copies.empty()) std::exchange(stored_, nullptr)();
    return {};
  }

  client::Session session_;
  std::string topic_;
  Callback stored_;
  Completion<void> settled_;
};

class Driver {
 public:
  Driver(real::Loop& loop, const Shape& shape, const Dial& dial)
      : loop_(loop),
        clock_(loop.environment().clock),
        shape_(shape),
        left_(shape.messages),
        pacer_(clock_) {
    for (std::uint64_t id = 0; id < shape.clients; ++id) {
      Source& source = sources_.emplace_back();
      source.next = {id, shape.first};
      source.unsent = (shape.messages + shape.clients - 1 - id) / shape.clients;
      source.publisher =
          dial([this, &source](const Result<void>& result) { settle(source, result); });
    }
  }

  Result<Sample> run() {
    const MonotonicTime start = last_ = clock_.now();
    if (shape_.rate > 0) pace(start, 0);
    for (Source& source : sources_) {
      for (std::size_t i = 0; shape_.rate == 0 && i < shape_.in_flight; ++i) send(source, start);
    }
    loop_.run();
    if (failure_) return fail(*failure_);
    const std::chrono::duration<double> elapsed = std::max(last_ - start, Duration(1));
    return Sample{static_cast<double>(shape_.messages) / elapsed.count(), latencies_.percentile(50),
                  latencies_.percentile(99), longest_gap_, latencies_.percentile(99.9)};
  }

 private:
  struct Source {
    std::unique_ptr<Publisher> publisher;
    Label next;
    std::uint64_t unsent = 0;
    std::deque<MonotonicTime> sent;
  };

  /// Sends what is due, from the message `next` on, for one client after another.
  void pace(MonotonicTime start, std::uint64_t next) {
    for (const MonotonicTime now = clock_.now(); next < shape_.messages; ++next) {
      const MonotonicTime due =
          start + std::chrono::duration_cast<Duration>(
                      std::chrono::duration<double>(static_cast<double>(next) / shape_.rate));
      if (due > now) return pacer_.set(due - now, [=, this] { pace(start, next); });
      send(sources_[next % sources_.size()], due);
    }
  }

  void send(Source& source, MonotonicTime due) {
    if (source.unsent == 0) return;
    --source.unsent;
    std::string payload(shape_.size, kFiller);
    std::memcpy(payload.data(), &source.next, std::min(sizeof(Label), payload.size()));
    ++source.next.number;
    source.sent.push_back(due);
    source.publisher->publish(std::move(payload));
  }

  void settle(Source& source, const Result<void>& result) {
    if (failure_) return;
    if (!result) {
      failure_ = result.error();
      return loop_.stop();
    }
    const MonotonicTime now = clock_.now();
    longest_gap_ = std::max(longest_gap_, now - std::exchange(last_, now));
    // A paced run is to show a steady state, and its clients connect during its first messages.
    constexpr std::uint64_t kOneInWarmUp = 50;
    if (shape_.rate == 0 || shape_.messages - left_ >= shape_.messages / kOneInWarmUp)
      latencies_.add(now - source.sent.front());
    source.sent.pop_front();
    if (--left_ == 0) return loop_.stop();
    if (shape_.rate == 0) send(source, now);
  }

  real::Loop& loop_;
  Clock& clock_;
  Shape shape_;
  std::uint64_t left_;
  Timer pacer_;
  MonotonicTime last_;
  Duration longest_gap_{};
  Latencies latencies_;
  std::optional<Error> failure_;
  std::deque<Source> sources_;
};

}  // namespace

void Latencies::add(Duration latency) {
  const auto ticks = static_cast<std::uint64_t>(std::max(latency, Duration()).count());
  const std::uint64_t shift = std::bit_width(ticks >> kKeptBits);
  const std::size_t bucket = (shift << kKeptBits) + (ticks >> shift);
  if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
  ++buckets_[bucket];
  ++count_;
}

Duration Latencies::percentile(double percent) const {
  std::uint64_t seen = 0;
  for (std::size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    seen += buckets_[bucket];
    if (static_cast<double>(seen) * 100 >= static_cast<double>(count_) * percent) {
      return Duration((bucket % (1U << kKeptBits)) << (bucket >> kKeptBits));
    }
  }
  return {};
}

Dial weir_publishers(Environment environment, const ClientOptions& options, std::string topic,
                     Callback stored) {
  return [environment, options, topic = std::move(topic),
          stored = std::move(stored)](Completion<void> settled) {
    return std::make_unique<WeirPublisher>(environment, options, topic, stored, std::move(settled));
  };
}

Result<Sample> drive(real::Loop& loop, const Shape& shape, const Dial& dial) {
  return Driver(loop, shape, dial).run();
}

}  // namespace weir::traffic
