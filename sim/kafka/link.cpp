#include "sim/kafka/link.h"

#include <fmt/format.h>

#include <algorithm>

namespace weir::sim {

KafkaNote kafka_note(std::size_t send, kafka::Format format, std::size_t padding) {
  // The value tells the format, so that a reader knows what to expect.
  KafkaNote note{fmt::format("{}:{}{}", send, static_cast<int>(format), std::string(padding, '.'))};
  if (send % 3 != 0) note.key = std::string(send % 5, 'k');
  note.timestamp = 1000 + send;
  if (format == kafka::Format::batched)
    note.headers = {{"of", std::to_string(send)}, {"none", std::nullopt}};
  return note;
}

KafkaSight sight_of(const KafkaNote& note, std::int32_t partition, kafka::Format format) {
  const std::string& value = note.value.value();
  const std::size_t send = std::stoul(value);
  const auto sent_in = static_cast<kafka::Format>(value.at(value.find(':') + 1) - '0');
  const KafkaNote sent = kafka_note(send, std::min(sent_in, format));
  const bool stamped = note.timestamp && sent_in != kafka::Format::plain;
  return {send, partition, note.offset,
          note.key == sent.key && note.headers == sent.headers &&
              (!stamped || note.timestamp == sent.timestamp)};
}

KafkaLink::KafkaLink(Stage& stage, Session& session, const Application& client, Rng& rng,
                     bool logs_in)
    : stage_(stage), session_(session), client_(client), rng_(rng), logs_in_(logs_in) {
  move_home();
}

void KafkaLink::move_home() {
  home_ = NodeId(1 + rng_.below(stage_.plan.all_nodes()));
  leaders_.clear();
}

NodeId KafkaLink::leader_of(std::int32_t partition) {
  if (rng_.percent(10)) return home_;
  if (leaders_.empty()) {
    const bool all = rng_.percent(20);
    const auto metadata = ask(
        kafka::Metadata{all ? std::nullopt : std::optional(std::vector<std::string>{kKafkaTopic})});
    for (const kafka::Metadata::Answer& topic :
         metadata.value_or(kafka::Metadata::Response()).topics) {
      if (topic.name != kKafkaTopic) continue;
      for (const kafka::Metadata::Partition& each : topic.partitions)
        leaders_.emplace_back(each.leader);
    }
  }
  return leaders_.empty() ? home_ : leaders_.at(partition);
}

bool KafkaLink::greet(KafkaCaller& caller) {
  using namespace std::string_literals;
  caller.send(kafka::ApiVersions{}, 2);
  if (!caller.receive<kafka::ApiVersions>(patience(), 2)) return false;
  // No password is needed: the host's certificate proves the name, if the cluster has users.
  const std::string token = "\0"s + client_.host().name() + "\0"s;
  const kafka::Version version = draw_version<kafka::SaslHandshake>();
  caller.send(kafka::SaslHandshake{"PLAIN"}, version);
  if (!caller.receive<kafka::SaslHandshake>(patience(), version)) return false;
  if (version == 0) {
    std::string frame;
    kafka::Writer{frame}(std::string_view(token));
    caller.send_bytes(frame);
    return caller.receive_frame(patience()).has_value();
  }
  caller.send(kafka::SaslAuthenticate{Bytes(token)});
  const auto admitted = caller.receive<kafka::SaslAuthenticate>(patience());
  // The node may not have heard of the user yet.
  return admitted && admitted->status == kafka::Status::none;
}

KafkaCaller* KafkaLink::caller(NodeId node) {
  const auto [place, added] =
      callers_.try_emplace(node, client_.process()->environment(), kafka_address_of(node));
  if (!added || !logs_in_ || rng_.percent(70) || greet(place->second)) return &place->second;
  give_up(node);
  return nullptr;
}

void KafkaLink::give_up(NodeId node) {
  note(fmt::format("gives n{} up", node));
  callers_.erase(node);
  move_home();
  session_.sleep(rng_.between({}, kRetryPause));
}

bool KafkaLink::accepts(kafka::Status status, std::string_view request,
                        std::initializer_list<kafka::Status> expected) {
  if (status == kafka::Status::none) return true;
  const std::string what =
      fmt::format("got the error {} for {}", static_cast<int>(status), request);
  note(what);
  // A node that has not heard of the topic yet does not know it.
  constexpr std::array kPassing{
      kafka::Status::not_leader_or_follower,    kafka::Status::request_timed_out,
      kafka::Status::not_enough_replicas,       kafka::Status::not_enough_replicas_after_append,
      kafka::Status::coordinator_not_available, kafka::Status::unknown_topic_or_partition};
  if (std::ranges::count(kPassing, status) > 0) {
    move_home();
  } else if (std::ranges::count(expected, status) == 0) {
    throw Failure{
        "kafka", fmt::format("{} {}, which nothing explains.", session_.task(), what), {}};
  }
  session_.sleep(rng_.between({}, kRetryPause / 2));
  return false;
}

std::optional<std::int64_t> KafkaLink::end_of(std::int32_t partition) {
  const NodeId node = leader_of(partition);
  const Moment asked = stage_.journal.now();
  const auto response = ask(node, kafka::ListOffsets{{{kKafkaTopic, {{partition}}}}},
                            draw_version<kafka::ListOffsets>());
  if (!response) return std::nullopt;
  const kafka::ListOffsets::Answer& answer = response->topics.at(0).partitions.at(0);
  if (!accepts(answer.status, "ListOffsets")) return std::nullopt;
  stage_.journal.evidence.kafka.ends.push_back({partition, asked, answer.offset});
  return answer.offset;
}

}  // namespace weir::sim
