#include "sim/kafka/member.h"

#include <fmt/format.h>

#include <algorithm>

#include "sim/kafka/notes.h"

namespace weir::sim {
namespace {

using kafka::Api;
using kafka::Value;

constexpr Duration kKafkaRebalanceTimeout = std::chrono::seconds(3);
constexpr std::string_view kInstancePrefix = "static";

std::int32_t in_ms(Duration span) {
  return static_cast<std::int32_t>(
      std::chrono::duration_cast<std::chrono::milliseconds>(span).count());
}

/// Assigns partitions to the members. An assignment has one byte for each partition.
kafka::List deal(const Value& joined) {
  kafka::List shares;
  if (joined["skip_assignment"].number() != 0) return shares;
  const kafka::List& members = joined["members"].items();
  for (const Value& member : members) {
    std::string share;
    for (std::int32_t partition = 0; partition < kKafkaPartitions; ++partition) {
      if ((partition + joined["generation"].number()) % std::ssize(members) == std::ssize(shares))
        share.push_back(static_cast<char>(partition));
    }
    shares.push_back({{"member", member["member"]}, {"assignment", share}});
  }
  return shares;
}

/// A static member's id is its instance id, a hyphen, and something random.
std::string lasting_name(const std::string& member) {
  return member.starts_with(kInstancePrefix) ? member.substr(0, member.find('-')) : member;
}

}  // namespace

KafkaMember::KafkaMember(Stage& stage, Application& host, const TaskPlan& task)
    : client(host),
      stage_(stage),
      task_(task),
      pace_(stage, task),
      // All members of a consumer group must be the same user.
      self_{stage.plan.secured ? "crew-" + host.host().name() : "crew"},
      session_timeout_(pace_.rng.between(std::chrono::seconds(1), std::chrono::seconds(4))) {
  if (pace_.rng.percent(45)) draw_instance();
}

void KafkaMember::draw_instance() {
  self_.instance = fmt::format("{}{}", kInstancePrefix, stage_.kafka_members.size() + 1);
  for (const auto& other : stage_.kafka_members) {
    if (other->self_.instance.empty() || other->self_.group != self_.group || other->has_twin_ ||
        pace_.rng.percent(50))
      continue;
    self_.instance = other->self_.instance;
    other->has_twin_ = has_twin_ = yields_ = true;
    return;
  }
}

kafka::Version KafkaMember::oldest(Api api) const {
  if (api == Api::offset_commit) return self_.instance.empty() ? 1 : 7;
  if (self_.instance.empty()) return 0;
  return api == Api::join_group ? 5 : 3;
}

void KafkaMember::note_claim(const kafka::Membership& who, Moment sent, kafka::Status status) {
  using Answer = KafkaClaim::Answer;
  if (who.instance.empty()) return;
  const Answer answer = status == kafka::Status::none                 ? Answer::honoured
                        : status == kafka::Status::fenced_instance_id ? Answer::fenced
                                                                      : Answer::other;
  bool rivalled = has_twin_ || who.member != self_.member;
  if (answer == Answer::fenced && !rivalled && abandoned_joins_ > 0) {
    rivalled = true;
    --abandoned_joins_;
  }
  stage_.journal.evidence.kafka.claims.push_back(
      {who.instance, who.member, sent, answer, rivalled});
}

bool KafkaMember::stands(KafkaLink& link, kafka::Status status, std::string_view request) {
  using enum kafka::Status;
  // A real client ends when it is fenced. This one is started again.
  const bool out =
      status == unknown_member_id || (status == fenced_instance_id && !self_.instance.empty());
  if (out) self_.member.clear();
  if (out || status == illegal_generation || status == rebalance_in_progress) positions_.reset();
  return link.accepts(status, request,
                      {out ? status : none, illegal_generation, rebalance_in_progress});
}

void KafkaMember::join(KafkaLink& link) {
  if (pace_.rng.percent(30) && !link.ask(kafka::request::find_coordinator(self_.group)
                                             .with("keys", kafka::List{self_.group, "another"})))
    return;
  const Moment asked = stage_.journal.now();
  const std::uint32_t first = self_.member.empty() ? 1 : 0;
  abandoned_joins_ += first;
  const auto answer = link.ask(kafka::request::join(self_, kKafkaTopic, in_ms(session_timeout_),
                                                    in_ms(kKafkaRebalanceTimeout)),
                               oldest(Api::join_group), 2 * kKafkaRebalanceTimeout);
  if (!answer) return;
  abandoned_joins_ -= first;
  const Value& joined = *answer;
  note_claim(self_, asked, joined.status());
  if (!stands(link, joined.status(), "JoinGroup")) return;
  self_.member = joined["member"].text();
  self_.generation = joined["generation"].int32();
  const std::string& leader = joined["leader"].text();
  link.note(
      fmt::format("is {} in generation {}, led by {}", self_.member, self_.generation, leader));
  stage_.journal.evidence.kafka.joins.push_back({self_.group, self_.generation,
                                                 lasting_name(leader), stage_.journal.now(), asked,
                                                 self_.member, self_.instance});
  sync(link, joined);
}

void KafkaMember::sync(KafkaLink& link, const Value& joined) {
  const Moment sent = stage_.journal.now();
  const auto synced = link.ask(kafka::request::sync(self_, deal(joined))
                                   .with("protocol_type", joined["protocol_type"])
                                   .with("protocol", joined["protocol"]),
                               oldest(Api::sync_group), kKafkaRebalanceTimeout);
  if (!synced) return;
  note_claim(self_, sent, synced->status());
  if (!stands(link, synced->status(), "SyncGroup")) return;
  positions_ = committed(link);
  if (!positions_) return;
  std::erase_if(*positions_, [&share = (*synced)["assignment"].text()](const auto& each) {
    return share.find(static_cast<char>(each.first)) == std::string::npos;
  });
}

std::optional<KafkaMember::Positions> KafkaMember::committed(KafkaLink& link) {
  kafka::List indexes;
  Positions positions;
  for (std::int32_t partition = 0; partition < kKafkaPartitions; ++partition) {
    indexes.emplace_back(partition);
    positions[partition] = 0;
  }
  const kafka::Version version = link.draw_version(Api::offset_fetch);
  const Value topics = version >= 2 && pace_.rng.percent(30)
                           ? Value()
                           : Value{{"name", kKafkaTopic}, {"partitions", indexes}};
  const Value ours{{"group", self_.group}, {"topics", topics}};
  const Value another{{"group", "another"}, {"topics", topics}};
  const Moment asked = stage_.journal.now();
  const auto response = link.ask(
      link.home(),
      kafka::request::positions(self_.group, topics).with("groups", kafka::List{ours, another}),
      version);
  if (!response) return std::nullopt;
  const Value found = kafka::positions_in(*response);
  if (!link.accepts(found.status(), "OffsetFetch")) return std::nullopt;
  std::vector<KafkaResumption> given;
  for (const auto& [partition, offset] : positions) {
    given.push_back({.group = self_.group,
                     .partition = partition,
                     .asked = asked,
                     .answered = stage_.journal.now()});
  }
  for (const Value& topic : found["topics"].items()) {
    for (const Value& answer : topic["partitions"].items()) {
      if (!link.accepts(answer.status(), "OffsetFetch")) return std::nullopt;
      KafkaResumption& resumed = given.at(answer["index"].int32());
      resumed.offset = answer["offset"].number();
      const Value& metadata = answer["metadata"];
      if (!metadata.is_null() && !metadata.text().empty())
        resumed.commit = std::stoul(metadata.text());
      positions[resumed.partition] = std::max<std::int64_t>(resumed.offset, 0);
    }
  }
  std::ranges::copy(given, std::back_inserter(stage_.journal.evidence.kafka.resumptions));
  return positions;
}

void KafkaMember::fetch(KafkaLink& link, std::int32_t partition) {
  constexpr kafka::Version kLastWithNames = 12;
  Rng& rng = pace_.rng;
  const std::int64_t from = positions_->at(partition);
  const NodeId node = link.leader_of(partition);
  const kafka::Version version = link.draw_version(
      Api::fetch, 0, link.topic_id().is_null() ? kLastWithNames : kafka::kNoVersion);
  const Duration wait =
      rng.percent(50) ? Duration() : rng.between({}, std::chrono::milliseconds(300));
  const std::int32_t max_bytes = rng.percent(stage_.faults_over ? 0 : 30) ? 300 : 1 << 20;
  kafka::Request request =
      kafka::request::fetch({kKafkaTopic, partition, link.topic_id()}, from, max_bytes);
  request.body.set("wait", in_ms(wait));
  request.body.set("min_bytes", rng.percent(20) ? 1000 : 1);
  const auto response = link.ask(node, request, version, wait);
  if (!response) return;
  const Value& answer = response->partition();
  if (!link.accepts(answer.status(), "Fetch") || answer["records"].text().empty()) return;
  KafkaFetch& fetched = stage_.journal.evidence.kafka.fetches.emplace_back(KafkaFetch{from, {}});
  for (const KafkaNote& note : kafka::unpack(answer["records"].text())) {
    fetched.records.push_back(sight_of(
        note, partition, version >= 4 ? kafka::Format::batched : kafka::Format::timestamped));
  }
  positions_->at(partition) = fetched.records.back().offset + 1;
  link.note(fmt::format("fetches partition {} from {} to {}", partition, from,
                        positions_->at(partition)));
}

void KafkaMember::commit(KafkaLink& link, std::int32_t partition, std::int64_t offset) {
  if (tokens_.empty() || tokens_.back() != self_) tokens_.push_back(self_);
  const auto status = commit(link, self_, partition, offset);
  if (status) stands(link, *status, "OffsetCommit");
}

std::optional<kafka::Status> KafkaMember::commit(KafkaLink& link, const kafka::Membership& who,
                                                 std::int32_t partition, std::int64_t offset) {
  std::deque<KafkaCommit>& all = stage_.journal.evidence.kafka.commits;
  const kafka::Request request =
      kafka::request::commit(who, {kKafkaTopic, partition}, offset, std::to_string(all.size()));
  KafkaCommit& record = all.emplace_back(
      KafkaCommit{who.group, who.generation, partition, offset, stage_.journal.now()});
  link.note(fmt::format("commits {} for partition {} in generation {}", offset, partition,
                        who.generation));
  const auto response = link.ask(request, oldest(Api::offset_commit));
  if (!response) return std::nullopt;
  const kafka::Status status = response->partition().status();
  record.refused =
      status != kafka::Status::none && status != kafka::Status::coordinator_not_available;
  if (status == kafka::Status::none) record.acknowledged = stage_.journal.now();
  note_claim(who, record.sent, status);
  return status;
}

std::optional<kafka::Status> KafkaMember::heartbeat(KafkaLink& link, const kafka::Membership& who) {
  const Moment sent = stage_.journal.now();
  const auto beat = link.ask(kafka::request::heartbeat(who), oldest(Api::heartbeat));
  if (!beat) return std::nullopt;
  note_claim(who, sent, beat->status());
  return beat->status();
}

void KafkaMember::poll(KafkaLink& link) {
  if (!positions_) join(link);
  for (std::int32_t partition = 0; positions_ && partition < kKafkaPartitions; ++partition) {
    if (!positions_->contains(partition)) continue;
    fetch(link, partition);
    commit(link, partition, positions_->at(partition));
  }
  if (!positions_) return;
  if (const auto status = heartbeat(link, self_)) stands(link, *status, "Heartbeat");
}

void KafkaMember::leave(KafkaLink& link) {
  if (self_.member.empty()) return;
  if (const auto left = link.ask(kafka::request::leave(self_), oldest(Api::leave_group)))
    stands(link, kafka::status_of_leave(*left), "LeaveGroup");
  // The member keeps its id and generation for one more commit, which comes too late.
  if (!self_.member.empty() && pace_.rng.percent(30)) commit(link, 0, 0);
  self_.member.clear();
  positions_.reset();
}

void KafkaMember::restart(KafkaLink& link) {
  const kafka::Membership former = self_;
  link.note("restarts as " + self_.instance);
  self_.member.clear();
  positions_.reset();
  join(link);
  if (former.member.empty()) return;
  pace_.rng.percent(50) ? heartbeat(link, former) : commit(link, former, 0, 0);
}

void KafkaMember::inspect(KafkaLink& link) {
  if (const auto listed = link.ask({Api::list_groups}))
    link.accepts(listed->status(), "ListGroups");
  if (const auto described = link.ask({Api::describe_groups, {{"groups", self_.group}}}))
    link.accepts((*described)["groups"].at(0).status(), "DescribeGroups");
}

void KafkaMember::work(Session& session) {
  Rng& rng = pace_.rng;
  KafkaLink link(stage_, session, client, rng);
  while (pace_.next_round(session)) {
    poll(link);
    if (rng.percent(4)) inspect(link);
    if (!self_.instance.empty() && rng.percent(8)) restart(link);
    if (tokens_.size() > 1 && rng.percent(task_.mischief_percent))
      commit(link, tokens_[rng.below(tokens_.size() - 1)], 0, 0);
    if (!rng.percent(task_.mischief_percent / 3)) continue;
    rng.percent(60) ? leave(link) : session.sleep(rng.between({}, 2 * session_timeout_));
  }
  if (rng.percent(70)) leave(link);
}

void KafkaMember::drain(Session& session) {
  if (yields_) return;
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
