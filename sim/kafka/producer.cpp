#include "sim/kafka/producer.h"

#include <fmt/format.h>

#include <algorithm>

#include "sim/kafka/notes.h"

namespace weir::sim {
namespace {

/// The most that Kafka allows an idempotent producer to have in flight.
constexpr std::size_t kMaxOpenBatches = 5;

}  // namespace

KafkaProducer::KafkaProducer(Stage& stage, Application& host, const TaskPlan& task)
    : client(host),
      stage_(stage),
      task_(task),
      pace_(stage, task),
      name_(fmt::format("{}-p{}", host.host().name(), stage.kafka_producers.size() + 1)),
      format_(pace_.rng.percent(task.id_percent) ? kafka::Format::batched
                                                 : static_cast<kafka::Format>(pace_.rng.below(2))) {
}

void KafkaProducer::add_batch(std::int32_t partition) {
  Rng& rng = pace_.rng;
  Lane& lane = lanes_.at(partition);
  std::deque<KafkaSend>& sends = stage_.journal.evidence.kafka.sends;
  const std::size_t first = sends.size();
  std::vector<KafkaNote> notes;
  for (auto left = 1 + rng.below(4); left > 0; --left) {
    notes.push_back(kafka_note(sends.size(), format_, rng.below(task_.max_payload_bytes + 1)));
    sends.push_back({name_, partition, format_ == kafka::Format::batched});
    sends.back().bytes = kafka::pack({notes.back()}).size();
  }
  const auto compression = static_cast<kafka::Compression>(rng.percent(70) ? 0 : 1 + rng.below(4));
  const kafka::Stamp stamp{stamp_.producer, stamp_.epoch, lane.sequence};
  lane.open.push_back(
      {kafka::pack(notes, {format_, compression, stamp, rng.percent(50)}), first, notes.size()});
  lane.sequence += static_cast<std::int32_t>(notes.size());
}

std::size_t KafkaProducer::send(KafkaLink& link, std::int32_t partition,
                                const std::deque<Batch>& batches, bool again) {
  constexpr kafka::Api kProduce = kafka::Api::produce;
  const NodeId node = link.leader_of(partition);
  KafkaCaller* caller = link.caller(node);
  if (caller == nullptr) return 0;
  const kafka::Version version =
      format_ == kafka::Format::batched
          ? link.draw_version(kProduce, 3)
          : link.draw_version(kProduce, format_ == kafka::Format::plain ? 0 : 2, 2);
  for (const Batch& batch : batches) {
    link.note(fmt::format("produces {} records from {} to partition {} at n{}", batch.count,
                          batch.first, partition, node));
    for (std::size_t each = 0; each < batch.count; ++each)
      ++stage_.journal.evidence.kafka.sends[batch.first + each].tries;
    caller->send(kafka::request::produce({kKafkaTopic, partition}, batch.records), version);
  }
  // The producer may hang up while its batches are in flight.
  const Plan& plan = stage_.plan;
  const bool hasty = !stage_.faults_over && pace_.rng.percent(task_.mischief_percent / 2);
  std::size_t acknowledged = 0;
  for (const Batch& batch : batches) {
    const auto response =
        caller->receive(kProduce,
                        hasty ? pace_.rng.between({}, 8 * plan.network.latency + 4 * plan.disk.sync)
                              : link.patience(),
                        version);
    if (!response) break;
    const kafka::Value& answer = response->partition();
    const std::int64_t offset = answer["offset"].number();
    const bool accepted = again ? link.accepts(answer.status(), "a repeat",
                                               {kafka::Status::duplicate_sequence_number,
                                                kafka::Status::invalid_producer_epoch})
                                : link.accepts(answer.status(), "Produce");
    if (!accepted) break;
    link.note(fmt::format("has {} acknowledged at offset {}", batch.first, offset));
    for (std::size_t each = 0; each < batch.count; ++each) {
      KafkaSend& sent = stage_.journal.evidence.kafka.sends[batch.first + each];
      sent.offsets.push_back(offset + static_cast<std::int64_t>(each));
      sent.acknowledged = std::min(sent.acknowledged, stage_.journal.now());
    }
    ++acknowledged;
  }
  if (acknowledged < batches.size()) link.give_up(node);
  return acknowledged;
}

void KafkaProducer::flush(KafkaLink& link, std::int32_t partition) {
  Lane& lane = lanes_.at(partition);
  if (lane.open.empty()) return;
  for (auto left = send(link, partition, lane.open, /*again=*/false); left > 0; --left) {
    lane.acknowledged.push_back(std::move(lane.open.front()));
    lane.open.pop_front();
  }
}

void KafkaProducer::do_mischief(KafkaLink& link, std::int32_t partition) {
  Rng& rng = pace_.rng;
  const Lane& lane = lanes_.at(partition);
  if (rng.percent(70)) {
    // Repeats an old batch, as if the network had delayed it all this time.
    if (!lane.acknowledged.empty())
      send(link, partition, {lane.acknowledged[rng.below(lane.acknowledged.size())]},
           /*again=*/true);
  } else if (std::ranges::all_of(lanes_, [](const Lane& each) { return each.open.empty(); })) {
    ++stamp_.epoch;
    for (Lane& each : lanes_) each.sequence = 0;
  }
}

void KafkaProducer::work(Session& session) {
  Rng& rng = pace_.rng;
  KafkaLink link(stage_, session, client, rng);
  while (pace_.next_round(session)) {
    if (format_ == kafka::Format::batched && stamp_.producer < 0) {
      const auto given = link.ask({kafka::Api::init_producer_id});
      if (!given || !link.accepts(given->status(), "InitProducerId")) continue;
      stamp_ = {(*given)["producer"].number(),
                static_cast<std::int16_t>((*given)["epoch"].number())};
    }
    const auto partition = static_cast<std::int32_t>(rng.below(kKafkaPartitions));
    for (auto left = 1 + rng.below(task_.pipeline);
         left > 0 && lanes_.at(partition).open.size() < kMaxOpenBatches; --left) {
      add_batch(partition);
    }
    flush(link, partition);
    if (rng.percent(task_.mischief_percent)) do_mischief(link, partition);
    if (rng.percent(5)) link.end_of(partition);
    if (rng.percent(5)) link.search(partition);
  }
}

void KafkaProducer::drain(Session& session) {
  KafkaLink link(stage_, session, client, pace_.rng);
  for (std::int32_t partition = 0; partition < kKafkaPartitions; ++partition) {
    while (!lanes_.at(partition).open.empty()) flush(link, partition);
  }
}

}  // namespace weir::sim
