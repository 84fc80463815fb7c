#include "tests/fuzz/kafka.h"

#include <fmt/core.h>

#include "core/base/assert.h"
#include "core/base/base64.h"
#include "core/frontends/kafka/records.h"
#include "core/frontends/kafka/scram.h"
#include "core/frontends/kafka/server.h"
#include "core/machines/stream/message_log.h"
#include "sim/kafka/batches.h"
#include "sim/kafka/caller.h"
#include "sim/kafka/octets.h"
#include "sim/kafka/requests.h"
#include "sim/kafka/samples.h"
#include "tests/fuzz/specimen.h"

namespace weir::fuzz {
namespace {

/// The client's side. Plain `kafka` is the front end.
namespace theirs = sim::kafka;

constexpr std::string_view kServerNonce = "0123456789abcdef";

std::string sample_records(const theirs::Packing& packing = {}) {
  return theirs::pack({{"value", "key", {{"h", std::nullopt}}, 5}, {std::nullopt}}, packing);
}

}  // namespace

std::vector<std::string> kafka_seeds() {
  using theirs::encode;
  namespace request = theirs::request;
  std::vector<std::string> seeds;
  sim::Rng tags(1);
  // The later requests find a record, a position and a member.
  const std::string prelude =
      encode(request::produce({"t"}, sample_records({.stamp = {1, 0, 0}})), 3) +
      encode(request::commit({"g"}, {"t"}, 1), 2) +
      encode(request::join({"joined", -1, "", "i"}, "t", 1000, 100), 5);
  for (const theirs::Request& each : theirs::sample_requests("t")) {
    const theirs::Version newest = theirs::schema_of(each.api).newest;
    seeds.push_back(encode(each, 0));
    seeds.push_back(encode(each, newest));
    seeds.push_back(prelude + encode(each, newest, 0, &tags));
  }
  const std::string token("\0u\0", 3);
  seeds.push_back(encode(request::sasl_handshake("PLAIN"), 0) + theirs::sized(token));
  seeds.push_back(encode(request::sasl_handshake("PLAIN"), 1) +
                  encode(request::sasl_authenticate(token), 2));
  seeds.push_back(encode(request::sasl_handshake("SCRAM-SHA-256"), 1) +
                  encode(request::sasl_authenticate("n,,n=u,r=abc"), 0));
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
    using enum theirs::Status;
    sim::KafkaCaller bystander(environment, "n1:2");
    bystander.send(theirs::request::create_topic("t"));
    WEIR_ASSERT(bystander.receive(theirs::Api::create_topics, 1min).has_value());
    sim::KafkaCaller client(environment, "n1:2");
    client.send_bytes(std::string(input));
    while (client.receive_frame(200ms)) {
    }
    // The other may have deleted the topic, or lowered its max.message.bytes.
    bystander.send(theirs::request::produce({"t"}, sample_records()));
    const theirs::Status status =
        bystander.receive(theirs::Api::produce, 1min).value().partition().status();
    served = status == none || status == unknown_topic_or_partition || status == message_too_large;
  });
  WEIR_ASSERT(bench.world.run_until([&bench] { return bench.process.tasks() == 0; }, 1h) &&
              served && !bench.failure);
}

std::vector<std::string> record_seeds() {
  std::vector<std::string> seeds;
  for (int format = 0; format <= 2; ++format) {
    for (int compression = 0; compression <= 4; ++compression) {
      seeds.push_back(sample_records({static_cast<theirs::Format>(format),
                                      static_cast<theirs::Compression>(compression),
                                      {},
                                      format == 1}));
    }
  }
  return seeds;
}

void try_records(std::string_view input) {
  constexpr kafka::Allowance kAllowance{1U << 16U, 1U << 20U};
  const bool batch = input.size() > 21 && input[16] == 2;
  const auto produced = kafka::read_records(
      Bytes(batch ? theirs::reseal(std::string(input)) : std::string(input)), "t", kAllowance);
  if (!produced) return;
  const Bytes run(produced->run);
  WEIR_ASSERT(stream::check_run(run, kAllowance.message_bytes).has_value() &&
              wire::count_messages(run.view()) == produced->count);
  std::string served;
  kafka::RecordWriter writer(served, {}, Offset());
  kafka::for_each_record({{Offset(), produced->count, WallTime(), run}}, Offset(),
                         [&writer](Offset, const kafka::Record& record) {
                           return writer.add(record, std::string::npos);
                         });
  WEIR_ASSERT(writer.finish() == Offset(produced->count) &&
              theirs::unpack(served).size() == produced->count);
}

std::vector<std::string> scram_seeds() {
  std::vector<std::string> seeds;
  for (const char* header : {"n,,", "y,,", "n,a=u=2C=3D,", "p=tls-unique,,"}) {
    seeds.push_back(fmt::format("{}n=u=2C=3D,r=abc,x=more\nc={},r=abc{},p={}", header,
                                to_base64(header), to_base64(kServerNonce),
                                to_base64(std::string(kSecretBytes, 'p'))));
  }
  return seeds;
}

void try_scram(std::string_view input) {
  static const Verifier verifier = make_scram_verifier("salt", sha256("secret"), {"salt", 4096});
  const std::size_t end = std::min(input.find('\n'), input.size());
  const Result<kafka::Scram> scram = kafka::Scram::begin(
      input.substr(0, end), kServerNonce, [](const std::string& /*user*/) { return verifier; });
  WEIR_ASSERT(scram ? scram->server_first().starts_with("r=")
                    : scram.error().code == ErrorCode::denied);
  if (!scram) return;
  const auto proved = scram->finish(input.substr(std::min(end + 1, input.size())));
  WEIR_ASSERT(proved ? proved->client_key.size() == kSecretBytes &&
                           sha256(proved->client_key) != verifier.stored_key
                     : proved.error().code == ErrorCode::denied);
}

}  // namespace weir::fuzz
