#include "sim/kafka/tasks.h"

#include <functional>

#include "sim/kafka/administration.h"
#include "sim/kafka/census.h"
#include "sim/kafka/member.h"
#include "sim/kafka/notes.h"
#include "sim/kafka/producer.h"
#include "sim/workloads/workloads.h"

namespace weir::sim {
namespace {

std::vector<KafkaSight> read_natively(Session& session, const char* stream) {
  std::vector<KafkaSight> all;
  const std::uint32_t partitions =
      persist(session, [&] { return session.client().stream(stream); })->options.partitions;
  for (std::uint32_t partition = 0; partition < partitions; ++partition) {
    for (Offset from;;) {
      const auto messages = *persist(session, [&] {
        return session.client()
            .fetch({.stream = stream, .partition = partition, .from = from})
            .get();
      });
      if (messages.empty()) break;
      for (const StoredMessage& stored : messages)
        all.push_back(sight_of(stored, static_cast<std::int32_t>(partition)));
      from = messages.back().offset + 1;
    }
  }
  return all;
}

using Chore = std::function<void(Session&, KafkaLink&, Rng&)>;

/// Has the administrator do it at some time while the clients work.
void start_chore(Stage& stage, const char* name, const Chore& chore) {
  Application& administrator = stage.administrator(kStateNamespace);
  // Nobody can tell where the new partitions will be, and so which nodes they could do without.
  ++stage.recreations;
  administrator.start(name, [&stage, &administrator, name, chore](Session& session) {
    Rng rng = stage.world.rng(name);
    session.sleep(rng.between({}, stage.plan.busy() / 2));
    KafkaLink link(stage, session, administrator, rng, /*logs_in=*/false);
    chore(session, link, rng);
    --stage.recreations;
  });
}

void start_chores(Stage& stage) {
  Rng choice = stage.world.rng("topics", 2);
  if (choice.percent(60)) {
    start_chore(stage, "scratch-topic", [&stage](Session&, KafkaLink& link, Rng& rng) {
      try_scratch_topic(link, rng, stage.journal.evidence.kafka);
    });
  }
  if (!choice.percent(40)) return;
  start_chore(stage, "add-partitions", [&stage](Session& session, KafkaLink& link, Rng& rng) {
    const std::size_t added = 1 + rng.below(2);
    add_partitions(link, kKafkaCopies, kKafkaPartitions + static_cast<std::int32_t>(added));
    stage.topics = await_partitions(session, kKafkaDestinations, stage.topics.size() + added);
  });
}

}  // namespace

void start_topic_creation(Stage& stage) {
  if (!stage.plan.has_kafka()) return;
  Application& administrator = stage.administrator(kStateNamespace);
  administrator.start("create-topics", [&stage, &administrator](Session& session) {
    while (!stage.users_exist) session.sleep(kRetryPause);
    Rng rng = stage.world.rng("topics", 0);
    KafkaLink link(stage, session, administrator, rng, /*logs_in=*/false);
    create_topic(link, kKafkaTopic, kKafkaPartitions,
                 {{"segment.bytes", std::to_string(stage.plan.kafka.segment_bytes)}});
    persist(session, [&] {
      const auto made =
          session.client().create_stream({kKafkaCopies, {kKafkaFilter}, kKafkaPartitions});
      return made || made.error().code == ErrorCode::already_exists;
    });
    create_group_partition(link);
    stage.topics = await_partitions(session, kKafkaDestinations, 2 * kKafkaPartitions + 1);
  });
}

Application::Job kafka_task(Stage& stage, Application& client, const TaskPlan& task) {
  if (stage.kafka_producers.empty() && stage.kafka_members.empty()) start_chores(stage);
  if (task.workload == Workload::kafka_produce) {
    return std::bind_front(
        &KafkaProducer::work,
        stage.kafka_producers.emplace_back(std::make_shared<KafkaProducer>(stage, client, task)));
  }
  return std::bind_front(
      &KafkaMember::work,
      stage.kafka_members.emplace_back(std::make_shared<KafkaMember>(stage, client, task)));
}

void start_producer_drain(Stage& stage) {
  for (std::size_t each = 0; const auto& producer : stage.kafka_producers) {
    producer->client.start(fmt::format("drain-producer{}", ++each),
                           std::bind_front(&KafkaProducer::drain, producer));
  }
}

void start_group_drain(Stage& stage) {
  Application& administrator = stage.administrator(kStateNamespace);
  administrator.start("census", [&stage, &administrator](Session& session) {
    Rng rng = stage.world.rng("census");
    KafkaLink link(stage, session, administrator, rng, /*logs_in=*/false);
    take_census(stage, session, link);
  });
  for (std::size_t each = 0; const auto& member : stage.kafka_members) {
    member->client.start(fmt::format("drain-member{}", ++each),
                         std::bind_front(&KafkaMember::drain, member));
  }
}

void start_topic_audit(Stage& stage, Application& client) {
  if (stage.topics.empty() || client.namespace_name() != kStateNamespace) return;
  client.start("audit-topics", [&stage, &client](Session& session) {
    KafkaRecord& record = stage.journal.evidence.kafka;
    record.topic = read_natively(session, kKafkaTopic);
    record.copies = read_natively(session, kKafkaCopies);
    if (record.topic->empty()) return;
    Rng rng = stage.world.rng("topics", 1);
    KafkaLink link(stage, session, client, rng, /*logs_in=*/false);
    for (std::int32_t each = 0; each < 2 * kKafkaPartitions; ++each) link.search(each / 2);
  });
}

}  // namespace weir::sim
