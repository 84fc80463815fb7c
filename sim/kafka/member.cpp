#include "sim/kafka/member.h"

#include <fmt/format.h>

#include <algorithm>

namespace weir::sim {
namespace {

constexpr Duration kKafkaRebalanceTimeout = std::chrono::seconds(3);

std::int32_t in_ms(Duration span) {
  return static_cast<std::int32_t>(
      std::chrono::duration_cast<std::chrono::milliseconds>(span).count());
}

/// Assigns partitions to the members. An assignment has one byte for each partition.
std::vector<wire::Labelled> deal(const kafka::JoinGroup::Response& joined) {
  std::vector<wire::Labelled> shares;
  shares.reserve(joined.members.size());
  for (const wire::Labelled& member : joined.members) shares.emplace_back(member.first, "");
  for (std::int32_t partition = 0; !shares.empty() && partition < kKafkaPartitions; ++partition) {
    shares[(partition + joined.generation) % shares.size()].second.push_back(
        static_cast<char>(partition));
  }
  return shares;
}

}  // namespace

KafkaMember::KafkaMember(Stage& stage, Application& host, const TaskPlan& task)
    : client(host),
      stage_(stage),
      task_(task),
      pace_(stage, task),
      // All members of a consumer group must be the same user.
      group_(stage.plan.secured ? "crew-" + host.host().name() : "crew"),
      session_timeout_(pace_.rng.between(std::chrono::seconds(1), std::chrono::seconds(4))) {}

bool KafkaMember::stands(KafkaLink& link, kafka::Status status, std::string_view request) {
  using enum kafka::Status;
  if (status == unknown_member_id) id_.clear();
  if (status == unknown_member_id || status == illegal_generation ||
      status == rebalance_in_progress)
    positions_.reset();
  return link.accepts(status, request,
                      {unknown_member_id, illegal_generation, rebalance_in_progress});
}

void KafkaMember::join(KafkaLink& link) {
  if (pace_.rng.percent(30) && !link.ask(kafka::FindCoordinator{group_})) return;
  const Moment asked = stage_.journal.now();
  const auto joined = link.ask(kafka::JoinGroup{group_,
                                                in_ms(session_timeout_),
                                                in_ms(kKafkaRebalanceTimeout),
                                                id_,
                                                "consumer",
                                                {{"deal", "m"}}},
                               2 * kKafkaRebalanceTimeout);
  if (!joined || !stands(link, joined->status, "JoinGroup")) return;
  link.note(fmt::format("is {} in generation {}, led by {}", joined->member, joined->generation,
                        joined->leader));
  stage_.journal.evidence.kafka.joins.push_back(
      {group_, joined->generation, joined->leader, stage_.journal.now(), asked});
  id_ = joined->member;
  generation_ = joined->generation;
  const auto synced =
      link.ask(kafka::SyncGroup{group_, generation_, id_, deal(*joined)}, kKafkaRebalanceTimeout);
  if (!synced || !stands(link, synced->status, "SyncGroup")) return;
  positions_ = committed(link);
  if (!positions_) return;
  std::erase_if(*positions_, [&synced](const auto& each) {
    return synced->assignment.view().find(static_cast<char>(each.first)) == std::string_view::npos;
  });
}

std::optional<KafkaMember::Positions> KafkaMember::committed(KafkaLink& link) {
  using kafka::OffsetFetch;
  kafka::Topic<OffsetFetch::Partition> topic{kKafkaTopic};
  Positions positions;
  for (std::int32_t partition = 0; partition < kKafkaPartitions; ++partition) {
    topic.partitions.push_back({partition});
    positions[partition] = 0;
  }
  const kafka::Version version = link.draw_version<OffsetFetch>();
  const bool all = version >= 2 && pace_.rng.percent(30);
  const Moment asked = stage_.journal.now();
  const auto response = link.ask(
      link.home(), OffsetFetch{group_, all ? std::nullopt : std::optional(std::vector{topic})},
      version);
  if (!response || !link.accepts(response->status, "OffsetFetch")) return std::nullopt;
  std::vector<KafkaResumption> given;
  for (const auto& [partition, offset] : positions) {
    given.push_back({.group = group_,
                     .partition = partition,
                     .asked = asked,
                     .answered = stage_.journal.now()});
  }
  for (const auto& answered : response->topics) {
    for (const OffsetFetch::Answer& answer : answered.partitions) {
      if (!link.accepts(answer.status, "OffsetFetch")) return std::nullopt;
      given.at(answer.index).offset = answer.offset;
      if (!answer.metadata.empty()) given.at(answer.index).commit = std::stoul(answer.metadata);
      positions[answer.index] = std::max<std::int64_t>(answer.offset, 0);
    }
  }
  std::ranges::copy(given, std::back_inserter(stage_.journal.evidence.kafka.resumptions));
  return positions;
}

void KafkaMember::fetch(KafkaLink& link, std::int32_t partition) {
  using kafka::Fetch;
  Rng& rng = pace_.rng;
  const std::int64_t from = positions_->at(partition);
  const kafka::Version version = link.draw_version<Fetch>();
  const Duration wait =
      rng.percent(50) ? Duration() : rng.between({}, std::chrono::milliseconds(300));
  const std::int32_t max_bytes = rng.percent(stage_.faults_over ? 0 : 30) ? 300 : 1 << 20;
  const Fetch request{.wait_ms = in_ms(wait),
                      .min_bytes = rng.percent(20) ? 1000 : 1,
                      .topics = {{kKafkaTopic, {{partition, from, max_bytes}}}}};
  const auto response = link.ask(link.leader_of(partition), request, version, wait);
  if (!response) return;
  const Fetch::Answer& answer = response->topics.at(0).partitions.at(0);
  if (!link.accepts(answer.status, "Fetch") || answer.records.empty()) return;
  KafkaFetch& fetched = stage_.journal.evidence.kafka.fetches.emplace_back(KafkaFetch{from, {}});
  for (const KafkaNote& note : unpack(answer.records)) {
    fetched.records.push_back(sight_of(
        note, partition, version >= 4 ? kafka::Format::batched : kafka::Format::timestamped));
  }
  positions_->at(partition) = fetched.records.back().offset + 1;
  link.note(fmt::format("fetches partition {} from {} to {}", partition, from,
                        positions_->at(partition)));
}

void KafkaMember::commit(KafkaLink& link, std::int32_t partition, std::int64_t offset) {
  const Token token{generation_, id_};
  if (tokens_.empty() || tokens_.back() != token) tokens_.push_back(token);
  const auto status = commit(link, token, partition, offset);
  if (status) stands(link, *status, "OffsetCommit");
}

std::optional<kafka::Status> KafkaMember::commit(KafkaLink& link, const Token& token,
                                                 std::int32_t partition, std::int64_t offset) {
  const auto& [generation, id] = token;
  using kafka::OffsetCommit;
  std::deque<KafkaCommit>& all = stage_.journal.evidence.kafka.commits;
  const OffsetCommit request{
      group_, generation, id, {{kKafkaTopic, {{partition, offset, std::to_string(all.size())}}}}};
  KafkaCommit& record =
      all.emplace_back(KafkaCommit{group_, generation, partition, offset, stage_.journal.now()});
  link.note(
      fmt::format("commits {} for partition {} in generation {}", offset, partition, generation));
  const auto response = link.ask(link.home(), request, link.draw_version<OffsetCommit>(1));
  if (!response) return std::nullopt;
  const kafka::Status status = response->topics.at(0).partitions.at(0).status;
  record.refused =
      status != kafka::Status::none && status != kafka::Status::coordinator_not_available;
  if (status == kafka::Status::none) record.acknowledged = stage_.journal.now();
  return status;
}

void KafkaMember::poll(KafkaLink& link) {
  if (!positions_) join(link);
  for (std::int32_t partition = 0; positions_ && partition < kKafkaPartitions; ++partition) {
    if (!positions_->contains(partition)) continue;
    fetch(link, partition);
    commit(link, partition, positions_->at(partition));
  }
  if (!positions_) return;
  if (const auto beat = link.ask(kafka::Heartbeat{group_, generation_, id_}))
    stands(link, beat->status, "Heartbeat");
}

void KafkaMember::leave(KafkaLink& link) {
  if (id_.empty()) return;
  if (const auto left = link.ask(kafka::LeaveGroup{group_, id_}))
    stands(link, left->status, "LeaveGroup");
  // The member keeps its id and generation for one more commit, which comes too late.
  if (!id_.empty() && pace_.rng.percent(30)) commit(link, 0, 0);
  id_.clear();
  positions_.reset();
}

void KafkaMember::inspect(KafkaLink& link) {
  if (const auto listed = link.ask(kafka::ListGroups{})) link.accepts(listed->status, "ListGroups");
  if (const auto described = link.ask(kafka::DescribeGroups{{group_}}))
    link.accepts(described->groups.at(0).status, "DescribeGroups");
}

void KafkaMember::work(Session& session) {
  Rng& rng = pace_.rng;
  KafkaLink link(stage_, session, client, rng);
  while (pace_.next_round(session)) {
    poll(link);
    if (rng.percent(4)) inspect(link);
    if (tokens_.size() > 1 && rng.percent(task_.mischief_percent))
      commit(link, tokens_[rng.below(tokens_.size() - 1)], 0, 0);
    if (!rng.percent(task_.mischief_percent / 3)) continue;
    rng.percent(60) ? leave(link) : session.sleep(rng.between({}, 2 * session_timeout_));
  }
  if (rng.percent(70)) leave(link);
}

void KafkaMember::drain(Session& session) {
  KafkaLink link(stage_, session, client, pace_.rng);
  Positions ends;
  for (std::int32_t partition = 0; partition < kKafkaPartitions;) {
    if (const std::optional<std::int64_t> end = link.end_of(partition)) ends[partition++] = *end;
  }
  for (;; session.sleep(kRetryPause / 2)) {
    const std::optional<Positions> done = committed(link);
    if (done && std::ranges::all_of(
                    ends, [&done](const auto& end) { return done->at(end.first) >= end.second; }))
      break;
    poll(link);
  }
  leave(link);
}

}  // namespace weir::sim
