#include "sim/kafka/census.h"

#include <algorithm>

#include "sim/run/ending.h"

namespace weir::sim {
namespace {

bool is_up(Stage& stage, const Server& server) {
  return server.in_service() && server.serving() != nullptr &&
         !stage.failovers.isolated.contains(server.id()) && !stage.removed.contains(server.id());
}

std::optional<KafkaCensus> ask_for_brokers(Stage& stage, KafkaLink& link, NodeId node) {
  const kafka::Request request{kafka::Api::metadata};
  const KafkaLink::Answer answer = link.ask(node, request, link.draw_version(request.api));
  if (!answer) return std::nullopt;
  KafkaCensus census{node.value, {}, {}};
  for (const Server& server : stage.cluster.servers()) {
    if (is_up(stage, server)) census.up.push_back(server.id().value);
  }
  for (const kafka::Value& broker : (*answer)["brokers"].items())
    census.listed.push_back(static_cast<std::uint64_t>(broker["id"].number()));
  std::ranges::sort(census.listed);
  return census;
}

}  // namespace

void take_census(Stage& stage, Session& session, KafkaLink& link) {
  const Duration deadline = stage.world.now() + liveness_bound(stage.plan) / 2;
  for (const Server& server : stage.cluster.servers()) {
    for (; is_up(stage, server); session.sleep(kRetryPause)) {
      const std::optional<KafkaCensus> census = ask_for_brokers(stage, link, server.id());
      if (!census || (census->listed != census->up && stage.world.now() < deadline)) continue;
      stage.journal.evidence.kafka.censuses.push_back(*census);
      break;
    }
  }
}

}  // namespace weir::sim
