#include "tests/fuzz/kafka.h"

#include "core/base/assert.h"
#include "core/frontends/kafka/server.h"
#include "core/machines/stream/message_log.h"
#include "sim/kafka/batches.h"
#include "sim/kafka/caller.h"
#include "tests/fuzz/specimen.h"

namespace weir::fuzz {
namespace {

Bytes sample_records(const sim::Packing& packing = {}) {
  return sim::pack({{"value", "key", {{"h", std::nullopt}}, 5}, {std::nullopt}}, packing);
}

template <class... Requests>
void add_seeds(std::vector<std::string>& seeds, const Requests&... requests) {
  seeds.push_back((sim::kafka_frame(requests, Requests::kApi.oldest) + ...));
  seeds.push_back((sim::kafka_frame(requests, Requests::kApi.newest) + ...));
}

}  // namespace

std::vector<std::string> kafka_seeds() {
  using namespace kafka;
  std::vector<std::string> seeds;
  add_seeds(seeds, ApiVersions{}, SaslHandshake{"PLAIN"},
            SaslAuthenticate{Bytes(std::string("\0u\0", 3))}, Metadata{});
  add_seeds(seeds, InitProducerId{},
            Produce{.topics = {{"t", {{0, sample_records({.stamp = {1, 0, 0}})}}}}},
            Fetch{.wait_ms = 5, .topics = {{"t", {{0, 1}}}}},
            ListOffsets{{{"t", {{0, 3}, {0, -2}}}}});
  add_seeds(seeds, FindCoordinator{"g"}, JoinGroup{"g", 100, 100, "", "c", {{"p", "m"}}},
            SyncGroup{"g", 1, "m", {{"m", "a"}}}, Heartbeat{"g", 1, "m"}, LeaveGroup{"g", "m"},
            DescribeGroups{{"g"}}, ListGroups{});
  add_seeds(seeds, OffsetCommit{.group = "g", .topics = {{"t", {{0, 1, "m"}}}}}, OffsetFetch{"g"},
            DeleteGroups{{"g"}}, CreateTopics{{{"u", 2, 1, {}, {{"retention.ms", "500"}}}}},
            DeleteTopics{{"t"}});
  return seeds;
}

void try_kafka(std::string_view input) {
  using namespace std::chrono_literals;
  Bench bench({});
  const Environment environment = bench.process.environment();
  auto& node = bench.process.make<node::Node>(
      environment, bench.process.disk(), node::NodeConfig{.listen = "n1:1"}, trace::Tracer(),
      node::Node::Events{nullptr, [&bench](const Error& why) { bench.failure = why; }});
  const auto& server = bench.process.make<std::unique_ptr<frontends::FrontEnd>>(
      kafka::make_server(environment, node, kafka::Config{"n1:2"}, trace::Tracer()));
  WEIR_ASSERT(server->listen().has_value());
  bool served = false;
  bench.process.start([&] {
    sim::KafkaCaller bystander(environment, "n1:2");
    bystander.send(kafka::CreateTopics{{{"t"}}});
    WEIR_ASSERT(bystander.receive<kafka::CreateTopics>(1min).has_value());
    sim::KafkaCaller client(environment, "n1:2");
    client.send_bytes(std::string(input));
    while (client.receive_frame(200ms)) {
    }
    // The other may have deleted the topic.
    bystander.send(kafka::Produce{.topics = {{"t", {{0, sample_records()}}}}});
    const kafka::Status status =
        bystander.receive<kafka::Produce>(1min).value().topics.at(0).partitions.at(0).status;
    served = status == kafka::Status::none || status == kafka::Status::unknown_topic_or_partition;
  });
  WEIR_ASSERT(bench.world.run_until([&bench] { return bench.process.tasks() == 0; }, 1h) &&
              served && !bench.failure);
}

std::vector<std::string> record_seeds() {
  std::vector<std::string> seeds;
  for (int format = 0; format <= 2; ++format) {
    for (int compression = 0; compression <= 4; ++compression) {
      seeds.emplace_back(sample_records({static_cast<kafka::Format>(format),
                                         static_cast<kafka::Compression>(compression),
                                         {},
                                         format == 1})
                             .view());
    }
  }
  return seeds;
}

void try_records(std::string_view input) {
  constexpr kafka::Allowance kAllowance{1U << 16U, 1U << 20U};
  const bool batch = input.size() > 21 && input[16] == 2;
  const auto produced = kafka::read_records(
      batch ? sim::reseal(std::string(input)) : Bytes(std::string(input)), "t", kAllowance);
  if (!produced) return;
  const Bytes run(produced->run);
  WEIR_ASSERT(stream::check_run(run, kAllowance.message_bytes).has_value() &&
              wire::count_messages(run.view()) == produced->count);
  std::string served;
  kafka::RecordWriter writer(served, kafka::Format::batched, Offset());
  kafka::for_each_record({{Offset(), produced->count, WallTime(), run}}, Offset(),
                         [&writer](Offset, const kafka::Record& record) {
                           return writer.add(record, std::string::npos);
                         });
  WEIR_ASSERT(writer.finish() == produced->count &&
              sim::unpack(Bytes(served)).size() == produced->count);
}

}  // namespace weir::fuzz
