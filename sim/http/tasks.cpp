#include "sim/http/tasks.h"

#include <fmt/format.h>

#include <functional>
#include <iterator>
#include <sstream>

#include "sim/http/client.h"
#include "sim/workloads/registers.h"
#include "sim/workloads/workloads.h"

namespace weir::sim {

void start_web_creation(Stage& stage) {
  if (!stage.plan.has(Workload::http)) return;
  stage.administrator(kStateNamespace).start("create-web", [&stage](Session& session) {
    while (!stage.users_exist) session.sleep(kRetryPause);
    Client& client = session.client();
    const auto create = [&session](const auto& attempt) {
      persist(session, [&] {
        const auto made = attempt();
        return made || made.error().code == ErrorCode::already_exists;
      });
    };
    const std::string topics(kWebTopics);
    create([&] { return client.create_stream({kWebStream, {topics + "#"}, kWebPartitions}); });
    create([&] {
      return client.create_queue({.name = kWebQueue,
                                  .bindings = {topics + "jobs"},
                                  .ack_timeout = kWebAckTimeout,
                                  .partitions = kWebPartitions});
    });
    create([&] {
      return client.create_state({kWebState, scenarios::kRegisters, /*version=*/1, kWebPartitions});
    });
    stage.web =
        await_partitions(session, kWebDestinations, kWebDestinations.size() * kWebPartitions);
  });
}

Application::Job http_task(Stage& stage, Application& client, const TaskPlan& task) {
  return std::bind_front(&HttpClient::work, stage.http_clients.emplace_back(
                                                std::make_shared<HttpClient>(stage, client, task)));
}

void start_web_drain(Stage& stage) {
  for (std::size_t number = 0; const auto& each : stage.http_clients)
    each->client.start(fmt::format("drain-http{}", ++number),
                       std::bind_front(&HttpClient::drain, each));
}

void start_web_audit(Stage& stage, Application& client) {
  if (stage.web.empty() || client.namespace_name() != kStateNamespace) return;
  client.start("audit-web", [&record = stage.journal.evidence.http](Session& session) {
    for (int number = 0; number < kWebRegisters; ++number) {
      const std::string key = fmt::format("k{}", number);
      std::istringstream trail(*persist(
          session, [&] { return session.client().query({kWebState, "trail " + key}).get(); }));
      record.trails[key].assign(std::istream_iterator<std::uint64_t>(trail), {});
    }
    std::map<HttpPlace, std::uint64_t> held;
    for (std::uint32_t partition = 0; partition < kWebPartitions; ++partition) {
      for (Offset from;;) {
        const auto messages = *persist(
            session, [&] { return session.client().fetch({kWebStream, partition, from}).get(); });
        if (messages.empty()) break;
        for (const StoredMessage& each : messages)
          held[{partition, each.offset.value}] = std::stoull(each.message.payload.value());
        from = messages.back().offset + 1;
      }
    }
    record.stream = std::move(held);
  });
}

}  // namespace weir::sim
