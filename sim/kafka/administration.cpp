#include "sim/kafka/administration.h"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "sim/kafka/batches.h"

namespace weir::sim {
namespace {

namespace request = kafka::request;
using kafka::Api;
using kafka::Request;
using kafka::Value;

/// No workload's filter matches its topic.
constexpr const char* kScratch = "scratch.used";

/// The part of a response that has the status.
using Part = const Value& (Value::*)() const;

/// Asks until the status is `none` or `also`, and gives that part of the response.
Value insist(KafkaLink& link, const Request& request, Part part, kafka::Version oldest = 0,
             kafka::Status also = kafka::Status::none) {
  for (;;) {
    const KafkaLink::Answer response = link.ask(request, oldest);
    if (!response) continue;
    const Value& answer = ((*response).*part)();
    // The first: the topic is still being made. The second: too few nodes have joined so far.
    if (answer.status() == also || link.accepts(answer.status(), kafka::schema_of(request.api).name,
                                                {kafka::Status::leader_not_available,
                                                 kafka::Status::invalid_replication_factor}))
      return answer;
  }
}

/// A request that the client has given up on may still take effect. So no step here undoes an
/// earlier one that may be repeated.
class ScratchTopic {
 public:
  ScratchTopic(KafkaLink& link, Rng& rng, KafkaRecord& record)
      : link_(link), rng_(rng), record_(record) {}

  void make() {
    const Value made =
        insist(link_, request::metadata(kScratch).with("create", true), &Value::topic);
    read_back("the partitions of a topic made on use", 1, made["partitions"].size());
  }

  void alter_settings() {
    constexpr std::array kCompressions{"uncompressed", "gzip", "snappy", "lz4", "zstd"};
    constexpr std::uint64_t kTenYears = 315'360'000'000;
    const kafka::Settings settings{{"retention.ms", std::to_string(kTenYears + rng_.below(1000))},
                                   {"segment.bytes", std::to_string(256 << rng_.below(8))},
                                   {"compression.type", rng_.pick(kCompressions)}};
    const Request change = request::alter_settings(
        rng_.percent(50) ? Api::alter_configs : Api::incremental_alter_configs, kScratch, settings);
    // Both go to one node, since another may not have heard of the change yet.
    KafkaLink::Answer described;
    while (!succeeds(change) || !(described = succeeds(request::describe_settings(kScratch)))) {
    }
    for (const auto& [name, value] : settings)
      read_back("the setting " + name, value, kafka::setting_in(*described, name));
  }

  void delete_records() {
    const std::vector<KafkaNote> notes{{"0"}, {"1"}, {"2"}, {"3"}};
    const std::uint64_t kept = 1 + rng_.below(notes.size() - 1);
    const Value stored =
        insist(link_, request::produce({kScratch}, kafka::pack(notes)), &Value::partition, 3);
    const std::int64_t before = stored["offset"].number() + static_cast<std::int64_t>(kept);
    read_back(
        "the start that DeleteRecords gave", before,
        insist(link_, request::delete_records({kScratch}, before), &Value::partition)["earliest"]);
    read_back("the start after DeleteRecords", before,
              insist(link_, request::list_offsets({kScratch}, kafka::kEarliest), &Value::partition,
                     1)["offset"]);
    const Value id = insist(link_, request::metadata(kScratch), &Value::topic, 10)["id"];
    constexpr kafka::Status kGone = kafka::Status::offset_out_of_range;
    read_back("the error for a deleted record", static_cast<int>(kGone),
              insist(link_, request::fetch({kScratch, 0, id}, before - 1), &Value::partition, 0,
                     kGone)["error"]);
    const Value rest = insist(link_, request::fetch({kScratch, 0, id}, before), &Value::partition);
    const std::vector<KafkaNote> left = kafka::unpack(rest["records"].text());
    read_back("the first record after DeleteRecords", *notes[kept].value,
              left.empty() ? Value() : Value(left.front().value.value_or("")));
  }

  void delete_position() {
    // Each try has its own group, in which no earlier commit can land late.
    std::string group;
    for (int tries = 1; group.empty(); ++tries) {
      group = fmt::format("scratch-{}", tries);
      const KafkaLink::Answer taken = link_.ask(request::commit({group}, {kScratch}, 1));
      if (!taken || !link_.accepts(taken->partition().status(), "OffsetCommit")) group.clear();
    }
    insist(link_, request::commit({group}, {kKafkaTopic}, 7), &Value::partition);
    for (bool deleted = false; !deleted;) {
      const KafkaLink::Answer answer = link_.ask(request::delete_position(group, {kScratch}));
      deleted = answer && link_.accepts(answer->status(), "OffsetDelete") &&
                link_.accepts(answer->partition().status(), "OffsetDelete");
    }
    read_back("a deleted position", -1, position(group, kScratch));
    read_back("the position beside a deleted one", 7, position(group, kKafkaTopic));
  }

  void remove() {
    insist(link_, request::delete_topic(kScratch), &Value::topic, 0,
           kafka::Status::unknown_topic_or_partition);
  }

 private:
  /// For a request about settings. Nothing unless it has succeeded.
  KafkaLink::Answer succeeds(const Request& request) {
    KafkaLink::Answer answer = link_.ask(request);
    if (answer &&
        link_.accepts((*answer)["resources"].at(0).status(), kafka::schema_of(request.api).name))
      return answer;
    return std::nullopt;
  }

  Value position(const std::string& group, const char* topic) {
    for (;;) {
      const KafkaLink::Answer answer =
          link_.ask(request::positions(group, {{"name", topic}, {"partitions", 0}}));
      if (!answer) continue;
      const Value found = kafka::positions_in(*answer);
      if (link_.accepts(found.status(), "OffsetFetch") &&
          link_.accepts(found.partition().status(), "OffsetFetch"))
        return found.partition()["offset"];
    }
  }

  void read_back(std::string subject, const Value& expected, const Value& found) {
    link_.note(fmt::format("finds {} to be {}", subject, found.describe()));
    record_.read_backs.push_back({std::move(subject), expected.describe(), found.describe()});
  }

  KafkaLink& link_;
  Rng& rng_;
  KafkaRecord& record_;
};

}  // namespace

void create_topic(KafkaLink& link, const std::string& topic, std::int32_t partitions,
                  const kafka::Settings& settings) {
  insist(link, request::create_topic(topic, partitions, -1, settings), &Value::topic, 0,
         kafka::Status::topic_already_exists);
}

void create_group_partition(KafkaLink& link) {
  create_topic(link, "scratch", -1, {{"cleanup.policy", "delete"}, {"retention.ms", "60000"}});
  insist(link, request::commit({"scratch"}, {"scratch"}, 0), &Value::partition);
  if (const auto response = link.ask({Api::delete_groups, {{"groups", "scratch"}}}))
    link.accepts((*response)["groups"].at(0).status(), "DeleteGroups");
  if (const auto response = link.ask(request::delete_topic("scratch")))
    link.accepts(response->topic().status(), "DeleteTopics");
}

void add_partitions(KafkaLink& link, const std::string& topic, std::int32_t count) {
  insist(link, request::create_partitions(topic, count), &Value::topic, 0,
         kafka::Status::invalid_partitions);
}

void try_scratch_topic(KafkaLink& link, Rng& rng, KafkaRecord& record) {
  ScratchTopic topic(link, rng, record);
  topic.make();
  topic.alter_settings();
  topic.delete_records();
  topic.delete_position();
  topic.remove();
}

}  // namespace weir::sim
