#include "bench/workloads/tracking.h"

#include <atomic>
#include <deque>
#include <thread>

#include "bench/node.h"
#include "bench/results.h"
#include "weir/application.h"
#include "weir/connect.h"

namespace weir::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kEventsInFlight = 4096;
constexpr std::size_t kRequestsInFlight = 256;
constexpr std::uint64_t kLoneCalls = 2000;
constexpr int kWakings = 15;
constexpr Duration kIdleSpell = 200ms;

struct Tick {
  static constexpr Event type{"bench.Tick"};
  std::uint64_t number = 0;
  std::string padding;
  void serialize(auto& archive) { archive(number, padding); }
};

struct Double {
  static constexpr Command<std::uint64_t> type{"bench.Double"};
  std::uint64_t number = 0;
  std::string padding;
  void serialize(auto& archive) { archive(number, padding); }
};

struct Handlers {
  std::atomic<std::uint64_t> ticks = 0;
  std::atomic<bool> in_order = true;
  std::atomic<std::uint64_t> fetches = 0;

  void count(const Tick& tick) {
    if (tick.number != ticks) in_order = false;
    // The measuring thread sleeps until the number that it waits for.
    if (++ticks >= awaited_) ticks.notify_one();
  }
  [[nodiscard]] std::uint64_t answer(const Double& request) const { return 2 * request.number; }

  void await(std::uint64_t wanted) {
    awaited_ = wanted;
    for (std::uint64_t seen = ticks; seen < wanted; seen = ticks) ticks.wait(seen);
    if (!in_order || ticks != wanted)
      throw std::runtime_error("an event was handled twice, or out of order");
  }

 private:
  std::atomic<std::uint64_t> awaited_ = 0;
};

void require_stored(Result<Acknowledgement> answer) {
  if (!must(std::move(answer)).stored()) throw std::runtime_error("a publish was not stored");
}

/// Per second. `begin(number)` gives a future, and `finish(number, value)` checks it.
double rate_of(std::uint64_t count, std::size_t window, auto&& begin, auto&& finish) {
  std::deque<decltype(begin(0))> in_flight;
  const Stopwatch timer;
  for (std::uint64_t begun = 0, ended = 0; ended < count; ++ended) {
    while (begun < count && in_flight.size() < window) in_flight.push_back(begin(begun++));
    finish(ended, in_flight.front().get());
    in_flight.pop_front();
  }
  return static_cast<double>(count) / timer.seconds();
}

/// A sender and a service with one tracker for each log, on connections of their own.
class Pair {
 public:
  explicit Pair(const Load& load)
      : node_(load.data),
        padding_(load.size - 16, 'x'),
        sender_(must(Application::start(connect(node_.options()), {}))) {
    must(sender_.client().create_stream({.name = "plain", .bindings = {"plain"}}));
    start_service();
  }

  double publishes(std::uint64_t count, std::size_t window) {
    const Message message{"plain", padding_ + std::string(16, 'x')};
    return rate_of(
        count, window, [&](std::uint64_t) { return sender_.publish(message); },
        [](std::uint64_t, Result<Acknowledgement> answer) { require_stored(std::move(answer)); });
  }

  double round_trips(std::uint64_t count, std::size_t window) {
    return rate_of(
        count, window,
        [&](std::uint64_t number) { return sender_.request(Double{number, padding_}); },
        [](std::uint64_t number, Result<std::uint64_t> reply) {
          if (must(std::move(reply)) != 2 * number) throw std::runtime_error("a reply is wrong");
        });
  }

  /// While they are being published, or else once they all are stored.
  double handled(std::uint64_t count, bool live) {
    if (!live) service_.value().stop();
    Stopwatch timer;
    rate_of(
        count, kEventsInFlight,
        [&](std::uint64_t) { return sender_.publish(Tick{sent_++, padding_}); },
        [](std::uint64_t, Result<Acknowledgement> answer) { require_stored(std::move(answer)); });
    if (!live) {
      timer = {};
      start_service();
    }
    handlers_->await(sent_);
    return static_cast<double>(count) / timer.seconds();
  }

  /// The microseconds from a publish to its handler, and to its acknowledgement.
  std::pair<double, double> wake() {
    std::this_thread::sleep_for(kIdleSpell);
    const std::uint64_t fetches = handlers_->fetches;
    std::this_thread::sleep_for(kIdleSpell);
    if (handlers_->fetches > fetches + 1) throw std::runtime_error("an idle tracker is polling");
    idle_fetches += handlers_->fetches - fetches;
    const Stopwatch woken;
    Future<Result<Acknowledgement>> answer = sender_.publish(Tick{sent_++, padding_});
    handlers_->await(sent_);
    const double to_handler = woken.seconds();
    require_stored(answer.get());
    std::this_thread::sleep_for(kIdleSpell);
    return {1e6 * to_handler, 1e6 / publishes(1, 1)};
  }

  std::uint64_t idle_fetches = 0;

 private:
  void start_service() {
    ApplicationBuilder builder;
    builder.defaults(Log::event, {.flow_regulator = [handlers = handlers_] {
                       return ++handlers->fetches, Duration();
                     }});
    builder.add(handlers_, &Handlers::count, &Handlers::answer);
    service_ = must(Application::start(connect(node_.options()), builder));
  }

  Nodes node_;
  std::string padding_;
  std::shared_ptr<Handlers> handlers_ = std::make_shared<Handlers>();
  std::uint64_t sent_ = 0;
  Application sender_;
  std::optional<Application> service_;
};

}  // namespace

void measure_tracking(const Load& load, std::size_t rounds) {
  Pair pair(load);
  const auto compare = [rounds](std::string_view heading, std::string_view column, auto&& tracked,
                                auto&& plain) {
    fmt::print("{}\n", heading);
    Comparison table(column, "PUBLISHES/S");
    for (std::size_t round = 0; round < rounds; ++round) {
      const double first = tracked();
      table.add_round(first, plain());
    }
    table.print_medians();
  };
  const std::uint64_t requests = std::max<std::uint64_t>(load.messages / 5, 1);
  const auto many_publishes = [&] { return pair.publishes(load.messages, kEventsInFlight); };
  compare(
      "Requests, one in flight", "ROUND TRIPS/S", [&] { return pair.round_trips(kLoneCalls, 1); },
      [&] { return pair.publishes(kLoneCalls, 1); });
  compare(
      fmt::format("Requests, {} in flight", kRequestsInFlight), "ROUND TRIPS/S",
      [&] { return pair.round_trips(requests, kRequestsInFlight); },
      [&] { return pair.publishes(requests, kRequestsInFlight); });
  compare(
      "Events, handled as they are published", "HANDLED/S",
      [&] { return pair.handled(load.messages, /*live=*/true); }, many_publishes);
  compare(
      "Events, handled from a backlog", "HANDLED/S",
      [&] { return pair.handled(load.messages, /*live=*/false); }, many_publishes);

  fmt::print(
      "Microseconds from a publish until an idle tracker handles it, and until a plain one is "
      "acknowledged\n");
  Comparison wakings("HANDLED", "ACKNOWLEDGED");
  for (std::size_t round = 0; round < rounds; ++round) {
    std::vector<double> handled;
    std::vector<double> acknowledged;
    for (int each = 0; each < kWakings; ++each) {
      const auto [to_handler, to_acknowledgement] = pair.wake();
      handled.push_back(to_handler);
      acknowledged.push_back(to_acknowledgement);
    }
    wakings.add_round(median(handled), median(acknowledged));
  }
  wakings.print_medians();
  fmt::print(
      "While idle, the tracker began {} fetches. Every reply was right, and every event was "
      "handled once, in order.\n",
      pair.idle_fetches);
}

}  // namespace weir::bench
