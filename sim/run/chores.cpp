#include "sim/run/chores.h"

#include <algorithm>
#include <utility>

#include "sim/run/workloads.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

constexpr Duration kRetryPause = 200ms;

auto persist(Session& session, auto&& attempt) {
  auto result = attempt();
  for (; !result; result = attempt()) session.sleep(kRetryPause);
  return result;
}

std::string topic_matching(std::string filter) {
  std::ranges::replace(filter, '+', 'x');
  std::ranges::replace(filter, '#', 'x');
  return filter;
}

bool store_in(Stage& stage, Session& session, const PartitionName& partition) {
  const std::string& filter = stage.created.at(partition.stream).options.bindings.front();
  auto pending = session.publish({.topic = topic_matching(filter),
                                  .payload = unique_payload(stage),
                                  .partition = partition.index});
  session.finish(pending);
  const Copy* copy = copy_for(std::get<call::Publish>(pending.operation->call), partition.stream);
  return copy != nullptr && std::holds_alternative<Stored>(copy->outcome);
}

Log read_all(Session& session, const PartitionName& partition) {
  const Offset end = persist(session, [&] { return session.offsets(partition); })->next;
  Log log;
  while (log.size() < end.value) {
    auto messages = persist(session, [&] {
      return session.fetch(partition, Offset(log.size()), std::size_t{16} << 10U, kRetryPause);
    });
    std::ranges::move(*messages, std::back_inserter(log));
  }
  return log;
}

}  // namespace

void start_creation(Stage& stage, const StreamPlan& stream) {
  const StreamName name{stream.namespace_name, stream.options.name};
  stage.administrator(stream.namespace_name)
      .start("create-" + name.name, [&stage, &stream, name](Session& session) {
        session.sleep(stream.create_at);
        int tries = 0;
        stage.created[name] = *persist(session, [&] {
          ++tries;
          Result<StreamInfo> info = session.create_stream(stream.options);
          if (!info && info.error().code == ErrorCode::invalid_argument) {
            throw Failure{"plan",
                          "Stream " + name.name + " cannot be created: " + info.error().message};
          }
          return info;
        });
        // `create_stream` waits only for the nodes that it can reach.
        if (!stage.disturbed && tries == 1)
          stage.journal.evidence.streams.at(name).routed_from = stage.journal.now();
      });
}

void start_closing_publishes(Stage& stage, Application& client) {
  client.start("closing", [&stage](Session& session) {
    for (const PartitionName& partition : stage.partitions(session.namespace_name())) {
      persist(session, [&] { return store_in(stage, session, partition); });
    }
  });
}

void start_audit(Stage& stage, Application& client) {
  for (const PartitionName& partition : stage.partitions(client.namespace_name())) {
    const std::string task = fmt::format("audit-{}-{}", partition.stream.name, partition.index);
    client.start(task, [&stage, partition](Session& session) {
      Log log = read_all(session, partition);
      stage.journal.evidence.logs[partition] = std::move(log);
    });
  }
}

}  // namespace weir::sim
