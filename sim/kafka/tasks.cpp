#include "sim/kafka/tasks.h"

#include <algorithm>

#include "sim/kafka/member.h"
#include "sim/kafka/producer.h"
#include "sim/workloads/workloads.h"

namespace weir::sim {
namespace {

void create_topic(KafkaLink& link, const kafka::CreateTopics::Wanted& wanted) {
  constexpr kafka::Status kExists = kafka::Status::topic_already_exists;
  for (;;) {
    const auto response = link.ask(kafka::CreateTopics{{wanted}});
    if (response && (response->topics.at(0).status == kExists ||
                     link.accepts(response->topics.at(0).status, "CreateTopics",
                                  {kafka::Status::invalid_replication_factor})))
      return;
  }
}

/// Creates and deletes a topic and a consumer group, which also creates the groups' partition.
void try_administration(KafkaLink& link) {
  create_topic(link, {.name = "scratch",
                      .settings = {{"cleanup.policy", "delete"}, {"retention.ms", "60000"}}});
  for (bool committed = false; !committed;) {
    const auto response =
        link.ask(kafka::OffsetCommit{.group = "scratch", .topics = {{"scratch", {{0}}}}});
    committed =
        response && link.accepts(response->topics.at(0).partitions.at(0).status, "OffsetCommit");
  }
  if (const auto response = link.ask(kafka::DeleteGroups{{"scratch"}}))
    link.accepts(response->groups.at(0).status, "DeleteGroups");
  if (const auto response = link.ask(kafka::DeleteTopics{{"scratch"}}))
    link.accepts(response->topics.at(0).status, "DeleteTopics");
}

std::vector<KafkaSight> read_natively(Session& session, const char* stream) {
  std::vector<KafkaSight> all;
  for (std::int32_t partition = 0; partition < kKafkaPartitions; ++partition) {
    for (Offset from;;) {
      const auto messages = *persist(session, [&] {
        return session.client()
            .fetch({.stream = stream,
                    .partition = static_cast<std::uint32_t>(partition),
                    .from = from})
            .get();
      });
      if (messages.empty()) break;
      for (const auto& [message, offset, stored] : messages) {
        const KafkaNote note{message.payload, message.key, message.headers, std::nullopt,
                             static_cast<std::int64_t>(offset.value)};
        all.push_back(sight_of(note, partition, kafka::Format::batched));
      }
      from = messages.back().offset + 1;
    }
  }
  return all;
}

/// Looks a record up by its timestamp, which must lead to the first record that is at least as
/// late.
void check_search(KafkaLink& link, const KafkaSight& sought) {
  const std::int64_t time = *kafka_note(sought.send, kafka::Format::batched).timestamp;
  const kafka::ListOffsets request{{{kKafkaTopic, {{sought.partition, time}}}}};
  const NodeId node = link.leader_of(sought.partition);
  const auto response = link.ask(node, request, link.draw_version<kafka::ListOffsets>(1));
  if (!response) return;
  const kafka::ListOffsets::Answer& found = response->topics.at(0).partitions.at(0);
  if (!link.accepts(found.status, "ListOffsets") ||
      (found.offset >= 0 && found.offset <= sought.offset && found.timestamp >= time))
    return;
  throw Failure{
      "kafka",
      fmt::format("A search for the timestamp of offset {} of partition {} led to offset {}.",
                  sought.offset, sought.partition, found.offset),
      {}};
}

}  // namespace

void start_topic_creation(Stage& stage) {
  if (!stage.plan.has_kafka()) return;
  Application& administrator = stage.administrator(kStateNamespace);
  administrator.start("create-topics", [&stage, &administrator](Session& session) {
    while (!stage.users_exist) session.sleep(kRetryPause);
    Rng rng = stage.world.rng("topics", 0);
    KafkaLink link(stage, session, administrator, rng, /*logs_in=*/false);
    create_topic(link, {kKafkaTopic,
                        kKafkaPartitions,
                        -1,
                        {},
                        {{"segment.bytes", std::to_string(stage.plan.kafka.segment_bytes)}}});
    persist(session, [&] {
      const auto made =
          session.client().create_stream({kKafkaCopies, {kKafkaFilter}, kKafkaPartitions});
      return made || made.error().code == ErrorCode::already_exists;
    });
    try_administration(link);
    stage.topics = await_partitions(session, kKafkaDestinations, 2 * kKafkaPartitions + 1);
  });
}

Application::Job kafka_task(Stage& stage, Application& client, const TaskPlan& task) {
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
    check_search(link, rng.pick(*record.topic));
  });
}

}  // namespace weir::sim
