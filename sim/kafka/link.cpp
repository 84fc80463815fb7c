#include "sim/kafka/link.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "sim/kafka/notes.h"
#include "sim/kafka/octets.h"

namespace weir::sim {

using kafka::Api;
using kafka::Value;
using kafka::Version;

KafkaLink::KafkaLink(Stage& stage, Session& session, const Application& client, Rng& rng,
                     bool logs_in)
    : stage_(stage), session_(session), client_(client), rng_(rng), logs_in_(logs_in) {
  move_home();
}

void KafkaLink::move_home() {
  home_ = NodeId(1 + rng_.below(stage_.plan.all_nodes()));
  leaders_.clear();
}

void KafkaLink::learn_leaders() {
  constexpr Version kIdsSince = 10;
  const Version version = draw_version(Api::metadata);
  kafka::Request request = kafka::request::metadata(kKafkaTopic);
  if (rng_.percent(20)) {
    request.body.set("topics", Value());
  } else if (version == 12 && !topic_id_.is_null()) {
    request.body.set("topics", {{"id", topic_id_}});
  }
  const Answer metadata = ask(home_, request, version);
  if (!metadata) return;
  for (const Value& topic : (*metadata)["topics"].items()) {
    if (topic["name"] != Value(kKafkaTopic) || topic.status() != kafka::Status::none) continue;
    if (version >= kIdsSince) topic_id_ = topic["id"];
    for (const Value& each : topic["partitions"].items()) {
      if (each["leader"].number() < 0) return move_home();
      leaders_.emplace_back(each["leader"].number());
    }
  }
}

NodeId KafkaLink::leader_of(std::int32_t partition) {
  if (rng_.percent(10)) return home_;
  if (leaders_.empty()) learn_leaders();
  return leaders_.empty() ? home_ : leaders_.at(partition);
}

Version KafkaLink::draw_version(Api api, Version oldest, Version newest) {
  newest = std::min(newest, kafka::schema_of(api).newest);
  return static_cast<Version>(oldest + rng_.below(newest - oldest + 1));
}

KafkaLink::Answer KafkaLink::ask(NodeId node, const kafka::Request& request, Version version,
                                 Duration wait) {
  KafkaCaller* open = caller(node);
  if (open == nullptr) return std::nullopt;
  open->send(request, version);
  Answer response = open->receive(request.api, wait + patience(), version);
  if (!response) give_up(node);
  return response;
}

KafkaLink::Answer KafkaLink::ask(const kafka::Request& request, Version oldest, Duration wait) {
  return ask(home_, request, draw_version(request.api, oldest), wait);
}

bool KafkaLink::greet(KafkaCaller& caller) {
  using namespace std::string_literals;
  const auto exchange = [&](const kafka::Request& request, Version version) {
    caller.send(request, version);
    const Answer answer = caller.receive(request.api, patience(), version);
    // The node may not have heard of the user yet.
    return answer && answer->status() == kafka::Status::none;
  };
  if (!exchange(kafka::request::api_versions(), draw_version(Api::api_versions))) return false;
  // No password is needed: the host's certificate proves the name, if the cluster has users.
  const std::string token = "\0"s + client_.host().name() + "\0"s;
  const Version version = draw_version(Api::sasl_handshake);
  if (!exchange(kafka::request::sasl_handshake("PLAIN"), version)) return false;
  if (version > 0)
    return exchange(kafka::request::sasl_authenticate(token), draw_version(Api::sasl_authenticate));
  caller.send_bytes(kafka::sized(token));
  return caller.receive_frame(patience()).has_value();
}

KafkaCaller* KafkaLink::caller(NodeId node) {
  const auto [place, added] =
      callers_.try_emplace(node, client_.process()->environment(), kafka_address_of(node), &rng_);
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
  using enum kafka::Status;
  if (status == none) return true;
  const std::string what =
      fmt::format("got the error {} for {}", static_cast<int>(status), request);
  note(what);
  // A node that has not heard of the topic yet does not know it.
  constexpr std::array kPassing{not_leader_or_follower,    request_timed_out,
                                not_enough_replicas,       not_enough_replicas_after_append,
                                coordinator_not_available, unknown_topic_or_partition,
                                unknown_topic_id};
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
  const Answer response =
      ask(node, kafka::request::list_offsets({kKafkaTopic, partition}, kafka::kLatest),
          draw_version(Api::list_offsets));
  if (!response || !accepts(response->partition().status(), "ListOffsets")) return std::nullopt;
  const std::int64_t end = kafka::offset_listed(*response);
  stage_.journal.evidence.kafka.ends.push_back({partition, asked, end});
  return end;
}

void KafkaLink::search(std::int32_t partition) {
  KafkaRecord& record = stage_.journal.evidence.kafka;
  // Few records are far in the future, so the draw favours them by taking the latest of many.
  std::int64_t time = 0;
  for (int draws = rng_.percent(50) ? 1 : 30; draws > 0; --draws)
    time = std::max(time, kafka_timestamp(rng_.below(record.sends.size() + 10)));
  time += static_cast<std::int64_t>(rng_.below(3)) - 1;
  const NodeId node = leader_of(partition);
  const Moment asked = stage_.journal.now();
  const Answer response = ask(node, kafka::request::list_offsets({kKafkaTopic, partition}, time),
                              draw_version(Api::list_offsets, 1));
  if (!response || !accepts(response->partition().status(), "ListOffsets")) return;
  const Value& found = response->partition();
  record.searches.push_back(
      {partition, time, asked, found["offset"].number(), found["timestamp"].number()});
}

}  // namespace weir::sim
