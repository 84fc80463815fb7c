#include "bench/workloads/timers.h"

#include <deque>
#include <thread>

#include "bench/node.h"
#include "bench/numbered.h"
#include "bench/results.h"
#include "core/base/frame.h"
#include "weir/connect.h"

namespace weir::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kMebibyte = std::uint64_t{1} << 20U;

class Timetable {
 public:
  explicit Timetable(const Load& load) : load_(load) {
    must(client_.create_stream({.name = "due", .bindings = {"due"}}));
  }

  /// Their ids and their times, within a month from tomorrow, are in no order.
  void fill() {
    const Stopwatch timer;
    set(0, load_.messages, [](std::uint64_t number) {
      return When(24h + Duration(mix(1, number) % Duration(720h).count()));
    });
    report("set", timer.seconds(), load_.messages);
  }

  void restart() {
    const Stopwatch timer;
    node_.restart();
    must(client_.timers());
    report("restart", timer.seconds(), 0);
  }

  /// A tenth as many again, which are due as they are set.
  void fire() {
    const std::uint64_t count = load_.messages / 10;
    const Stopwatch timer;
    set(load_.messages, count, [](std::uint64_t) { return When(Duration()); });
    std::vector<bool> seen(count);
    for (Offset from; from < Offset(count);) {
      for (const StoredMessage& each : must(client_.fetch({.stream = "due", .from = from}).get())) {
        auto flag = seen.at(number_of(each.message, load_.size) - load_.messages);
        if (flag) throw std::runtime_error("a timer has fired twice");
        flag = true;
        ++from;
      }
      if (from < Offset(count)) std::this_thread::sleep_for(1ms);
    }
    report("fire", timer.seconds(), count);
    if (node_.metric(NodeId(1), R"(weir_timers{namespace="default"})") !=
        static_cast<double>(load_.messages))
      throw std::runtime_error("the number of pending timers is wrong");
  }

 private:
  void set(std::uint64_t first, std::uint64_t count, const auto& when) {
    std::deque<Future<Result<Scheduled>>> in_flight;
    for (std::uint64_t number = first; number < first + count || !in_flight.empty();
         in_flight.pop_front()) {
      for (; number < first + count && in_flight.size() < NumberedPublisher::kMostInFlight;
           ++number) {
        in_flight.push_back(client_.schedule(fmt::format("{:016x}", mix(0, number)), when(number),
                                             {"due", numbered_payload(number, load_.size)}));
      }
      must(in_flight.front().get());
    }
  }

  void report(std::string_view phase, double seconds, std::uint64_t timers) const {
    fmt::print("{:<8} {:>8.1f} {:>9.0f} {:>16} {:>9}\n", phase, seconds,
               static_cast<double>(timers) / seconds, node_.peak_memory_bytes() / kMebibyte,
               node_.disk_bytes() / kMebibyte);
    std::fflush(stdout);
  }

  Load load_;
  Nodes node_{load_.data, 1, {"--metrics", "127.0.0.1:0"}};
  Client client_ = connect(node_.options());
};

}  // namespace

void measure_timers(const Load& load) {
  Timetable timetable(load);
  fmt::print("{} timers, with messages of {} bytes\n", load.messages, load.size);
  fmt::print("{:<8} {:>8} {:>9} {:>16} {:>9}\n", "PHASE", "SECONDS", "TIMERS/S", "PEAK MEMORY MiB",
             "DISK MiB");
  timetable.fill();
  timetable.restart();
  timetable.fire();
}

}  // namespace weir::bench
