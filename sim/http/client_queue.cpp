// The part of `HttpClient` that works the queue.

#include <fmt/format.h>

#include "sim/http/client.h"

namespace weir::sim {

void HttpClient::take(Link& link) {
  const Duration wait = any_wait();
  const Moment asked = stage_.journal.now();
  const nlohmann::json wanted{{"count", stage_.faults_over ? 100 : 1 + pace_.rng.below(4)},
                              {"wait", fmt::format("{}us", wait.count())}};
  const auto answer =
      ask(link, {"POST", fmt::format("/v1/queues/{}/take", kWebQueue), wanted.dump()}, wait);
  if (!answer || answer->status != 200) return;
  std::vector<std::pair<HttpDelivery*, std::string>> held;
  for (const nlohmann::json& each : answer->body["messages"]) {
    record_.deliveries.push_back(
        {std::stoull(each["payload"].get<std::string>()), asked, stage_.journal.now()});
    held.emplace_back(&record_.deliveries.back(), each["lease"]);
  }
  for (const auto& [delivery, lease] : held) settle(link, *delivery, lease);
}

void HttpClient::settle(Link& link, HttpDelivery& delivery, const std::string& lease) {
  const auto send = [&](std::string_view verb, std::string_view more = "") {
    const auto answer = ask(
        link, {"POST", fmt::format("/v1/queues/{}/{}?lease={}{}", kWebQueue, verb, lease, more)},
        {}, {409});
    return answer && answer->status == 200;
  };
  if (misbehaves()) {
    const std::uint64_t choice = pace_.rng.below(3);
    if (choice == 0) return;
    if (choice == 1) {
      delivery.nack_sent = stage_.journal.now();
      send("nack", pace_.rng.percent(50) ? "&delay=100ms" : "");
      return;
    }
    send("extend");
  }
  delivery.ack_sent = stage_.journal.now();
  if (send("ack")) delivery.acknowledged = stage_.journal.now();
}

}  // namespace weir::sim
