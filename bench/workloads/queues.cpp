#include "bench/workloads/queues.h"

#include "bench/node.h"
#include "bench/numbered.h"
#include "bench/peers/rabbitmq.h"
#include "bench/results.h"
#include "weir/connect.h"

namespace weir::bench {
namespace {

constexpr std::uint16_t kWindow = 1000;

QueueTimes fill_and_drain_weir(const Load& load) {
  const Nodes node(load.data);
  Client client = connect(node.options());
  must(client.create_queue({.name = "jobs", .bindings = {"jobs"}}));
  NumberedPublisher publisher(node.options(), "jobs", load.size, 1);
  const Stopwatch timer;
  for (std::uint64_t left = load.messages; left > 0; --left) publisher.publish_next();
  publisher.flush();
  const double filled = timer.seconds();

  Worker worker = must(client.worker({"jobs", kWindow}));
  std::vector<Future<Result<void>>> acks;
  for (std::uint64_t taken = 0; taken < load.messages || !acks.empty();) {
    std::vector<Future<Result<void>>> earlier = std::exchange(acks, {});
    for (const Delivery& delivery : must(worker.take(kWindow / 2).get())) {
      if (number_of(delivery.message, load.size) != taken++)
        throw std::runtime_error("Weir delivered a message out of order");
      acks.push_back(worker.ack(delivery));
    }
    for (auto& ack : earlier) must(ack.get());
  }
  if (must(client.queue_counts("jobs")) != QueueCounts{.acknowledged = load.messages})
    throw std::runtime_error("the queue's counts are wrong");
  return {filled, timer.seconds() - filled};
}

}  // namespace

void compare_queues(const Load& load, std::size_t rounds) {
  std::vector<std::pair<QueueTimes, QueueTimes>> all;
  while (all.size() < rounds) {
    const QueueTimes weir = fill_and_drain_weir(load);
    all.emplace_back(weir,
                     fill_and_drain_rabbitmq(load, NumberedPublisher::kMostInFlight, kWindow));
  }
  const auto print = [&](std::string_view heading, const auto& seconds_of) {
    fmt::print("{}, messages a second\n", heading);
    Comparison table("WEIR", "RABBITMQ");
    const auto count = static_cast<double>(load.messages);
    for (const auto& [weir, peer] : all)
      table.add_round(count / seconds_of(weir), count / seconds_of(peer));
    table.print_medians();
  };
  print("Filling", [](const QueueTimes& times) { return times.fill; });
  print("Draining", [](const QueueTimes& times) { return times.drain; });
  print("Both", [](const QueueTimes& times) { return times.fill + times.drain; });
}

}  // namespace weir::bench
